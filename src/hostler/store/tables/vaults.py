"""Vaults and other secrets."""
