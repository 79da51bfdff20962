"""Blobs on disk. Everything here blocks, and is light enough to import in a worker process.

A blob is cut into *pieces*, which are compressed and appended to *packs*, so that thousands of
them share one file, one sync and one upload. An index says which pack has which piece.
"""
