"""Loops that decide the next step of a turn."""
