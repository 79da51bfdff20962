"""Notes as a graph."""

from hostler.api.routing import Router

router = Router()
