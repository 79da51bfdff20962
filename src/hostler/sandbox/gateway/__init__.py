"""A sandbox's only way out. See docs/network.md."""
