"""The cases of the explore group."""
