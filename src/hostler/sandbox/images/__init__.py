"""Base images: pulling them, and unpacking them safely."""
