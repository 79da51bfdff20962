"""Checkpoints, and the room that they take."""

from hostler.api.routing import Router

router = Router()
