"""/v1/vaults"""

from hostler.api.routing import Router

router = Router()
