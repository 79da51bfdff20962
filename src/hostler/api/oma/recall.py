"""Searching memory."""

from hostler.api.routing import Router

router = Router()
