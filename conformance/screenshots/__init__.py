"""Labelled screenshots of a plugin on demonstration data."""
