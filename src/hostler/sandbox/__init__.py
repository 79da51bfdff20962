"""Isolated computers for sessions."""
