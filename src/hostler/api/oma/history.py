"""Forks, rewinds and erasing."""

from hostler.api.routing import Router

router = Router()
