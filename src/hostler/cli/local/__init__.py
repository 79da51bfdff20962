"""How commands share a data directory that only one process may open.

The owner of its lock, `hostler serve` or a background engine, answers on a private socket there.
"""
