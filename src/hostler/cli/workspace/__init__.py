"""A local folder: copied into a session, and brought up to date with its changes."""
