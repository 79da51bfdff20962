"""The index of memories."""
