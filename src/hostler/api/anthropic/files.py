"""/v1/files"""

from hostler.api.routing import Router

router = Router()
