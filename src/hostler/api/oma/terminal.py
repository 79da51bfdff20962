"""A terminal in a sandbox."""

from hostler.api.routing import Router

router = Router()
