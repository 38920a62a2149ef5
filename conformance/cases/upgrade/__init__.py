"""The cases of the upgrade group."""
