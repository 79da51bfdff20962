"""Searching memory stores. Every index here is derived from them, and follows their changes."""
