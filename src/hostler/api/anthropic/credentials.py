"""/v1/vaults/{id}/credentials"""

from hostler.api.routing import Router

router = Router()
