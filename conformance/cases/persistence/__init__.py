"""The cases of the persistence group."""
