"""A session's files as trees of blobs."""
