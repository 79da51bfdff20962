"""Self-hosted environments: the server keeps the loop, and workers run the sandbox's tools."""
