"""The host's web UI in a real browser."""
