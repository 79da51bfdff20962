"""What changed in a session's workspace."""

from hostler.api.routing import Router

router = Router()
