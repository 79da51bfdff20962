"""/v1/oma/environments/{id}/build"""

from hostler.api.routing import Router

router = Router()
