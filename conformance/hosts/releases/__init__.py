"""The host versions: how each differs, and how it is fetched or found."""
