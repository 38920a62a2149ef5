"""The cases of the coinstall group."""
