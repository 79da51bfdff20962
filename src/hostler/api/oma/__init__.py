"""Hostler's own API, under /v1/oma/. It speaks in the core's neutral types."""

from hostler.api.oma import cards, keys, local, sessions

ROUTERS = [sessions.router, cards.router, keys.router, local.router]
