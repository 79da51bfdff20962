"""Installing skills."""

from hostler.api.routing import Router

router = Router()
