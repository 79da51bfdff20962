"""Grants, and the audit trail."""

from hostler.api.routing import Router

router = Router()
