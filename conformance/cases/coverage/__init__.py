"""The share of the plugin's code that the other cases ran."""
