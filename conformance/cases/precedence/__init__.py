"""The cases of the precedence group."""
