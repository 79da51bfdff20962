"""/v1/sessions/{id}/resources"""

from hostler.api.routing import Router

router = Router()
