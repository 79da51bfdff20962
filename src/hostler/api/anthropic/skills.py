"""/v1/skills"""

from hostler.api.routing import Router

router = Router()
