"""A session's processes and files."""

from hostler.api.routing import Router

router = Router()
