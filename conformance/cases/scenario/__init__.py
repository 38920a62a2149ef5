"""The cases of the scenario group."""
