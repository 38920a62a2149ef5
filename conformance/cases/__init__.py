"""The specification: one package for each group of cases."""
