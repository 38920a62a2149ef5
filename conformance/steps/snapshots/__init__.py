"""Baselines in the plugin's repository, one file each."""
