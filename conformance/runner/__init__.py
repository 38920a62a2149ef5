"""Runs jobs under pytest, in this process or in xdist workers."""
