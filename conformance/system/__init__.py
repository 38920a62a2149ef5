"""Processes, temporary directories, the cache, errors and output."""
