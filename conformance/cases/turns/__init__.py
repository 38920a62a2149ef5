"""The cases of the turns group."""
