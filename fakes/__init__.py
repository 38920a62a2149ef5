"""Scripted fakes of the user, the model and external HTTP services."""
