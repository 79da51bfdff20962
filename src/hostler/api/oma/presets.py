"""Ready-made agents."""

from hostler.api.routing import Router

router = Router()
