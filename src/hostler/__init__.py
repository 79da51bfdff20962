"""Hostler: a self-hosted home for long-running AI agents."""
