"""Previews of ports."""

from hostler.api.routing import Router

router = Router()
