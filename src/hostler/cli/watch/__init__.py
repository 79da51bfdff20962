"""Following a session from a terminal or a script."""
