"""Reaching addresses that a user or a model chose."""
