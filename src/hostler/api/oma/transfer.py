"""Exporting and importing sessions."""

from hostler.api.routing import Router

router = Router()
