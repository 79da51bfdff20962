"""How the workspaces of two checkpoints differ."""
