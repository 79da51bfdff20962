"""Hostler's own API, under /v1/oma/. It speaks in the core's neutral types."""

from hostler.api.oma import apply, cards, keys, providers, sessions

ROUTERS = [sessions.router, providers.router, cards.router, keys.router, apply.router]
