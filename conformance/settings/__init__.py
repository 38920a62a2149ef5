"""Layered settings: a reference model, sequences of actions, and their execution on the real host."""
