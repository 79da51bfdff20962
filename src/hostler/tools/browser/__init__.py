"""A browser, driven from inside the sandbox."""
