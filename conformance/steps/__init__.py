"""Runs the steps of a contract on the real host."""
