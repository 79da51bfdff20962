"""/v1/vaults"""

from msgspec import UNSET
from msgspec.structs import replace

from hostler.api.anthropic.fields import MetadataPatch, patched
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.ids import new_id
from hostler.core.vaults import Vault
from hostler.store.vaults import vaults

router = Router()


class NewVault(Body):
    display_name: str
    metadata: dict[str, str] | None = None


class VaultChanges(Body):
    display_name: str | None = None
    metadata: MetadataPatch = UNSET

    def apply(self, old: Vault) -> Vault:
        name = old.name if self.display_name is None else self.display_name
        return replace(old, name=name, metadata=patched(old.metadata, self.metadata))


@router.post("/v1/vaults", Permission.WRITE)
def create(call: Call, body: NewVault) -> Json:
    vault = Vault(id=new_id("vlt_"), name=body.display_name, metadata=body.metadata or {})
    return _render(call.runtime.credentials.vaults.create(call.tx, vault))


@router.get("/v1/vaults", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, vaults, query, _render)


@router.get("/v1/vaults/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(vaults.get(call.tx, call.path["id"]))


@router.post("/v1/vaults/{id}", Permission.WRITE)
def update(call: Call, body: VaultChanges) -> Json:
    return _render(call.runtime.credentials.vaults.update(call.tx, call.path["id"], body.apply))


@router.post("/v1/vaults/{id}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(call.runtime.credentials.vaults.archive(call.tx, call.path["id"]))


@router.delete("/v1/vaults/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    call.runtime.credentials.vaults.delete(call.tx, gone := call.path["id"])
    return {"type": "vault_deleted", "id": gone, "vault_id": gone}


def _render(vault: Vault) -> Json:
    return {
        "type": "vault",
        "id": vault.id,
        "display_name": vault.name or "",
        "metadata": vault.metadata,
        "created_at": vault.created_at,
        "updated_at": vault.updated_at,
        "archived_at": vault.archived_at,
    }
