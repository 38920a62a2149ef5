"""Enumerates the inputs with which a plugin is exercised."""
