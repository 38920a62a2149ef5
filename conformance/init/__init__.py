"""`init`: probe a plugin, and draft its contract and its CI workflow."""
