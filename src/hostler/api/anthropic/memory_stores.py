"""/v1/memory_stores"""

from hostler.api.routing import Router

router = Router()
