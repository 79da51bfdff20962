"""A sandbox as a thing of its own: its set-up, its status, and its life before a session."""
