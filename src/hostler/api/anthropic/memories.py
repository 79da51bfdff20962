"""/v1/memory_stores/{id}/memories and their versions"""

from hostler.api.routing import Router

router = Router()
