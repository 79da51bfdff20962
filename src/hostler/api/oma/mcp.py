"""Trying MCP servers, and signing in to them."""

from hostler.api.routing import Router

router = Router()
