"""Uploads and outputs."""
