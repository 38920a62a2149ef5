"""The cases of the ui group."""
