"""The cases of the deactivation group."""
