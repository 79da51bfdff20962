"""/v1/vaults/{id}/credentials"""

from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import replace

from hostler.api import credential_auth as auths
from hostler.api.anthropic.fields import MetadataPatch, given, patched
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.ids import new_id, now
from hostler.core.vaults import Credential, Secrets
from hostler.runtime import validation
from hostler.runtime.oauth import Answer
from hostler.runtime.vaults import Opened
from hostler.store import vaults as stored

router = Router()
_ALL = "/v1/vaults/{vault}/credentials"
_ONE = _ALL + "/{id}"


class NewCredential(Body):
    auth: auths.NewVariable | auths.NewBearer | auths.NewOAuth
    display_name: str | None = None
    metadata: dict[str, str] | None = None


class CredentialChanges(Body):
    auth: auths.VariableChanges | auths.BearerChanges | auths.OAuthChanges | None = None
    display_name: str | UnsetType | None = UNSET
    metadata: MetadataPatch = UNSET

    def apply(self, old: Credential, secrets: Secrets) -> Opened:
        auth, secrets = self.auth.apply(old.auth, secrets) if self.auth else (old.auth, secrets)
        metadata = patched(old.metadata, self.metadata)
        return replace(old, auth=auth, metadata=metadata, **given(name=self.display_name)), secrets


@router.post(_ALL, Permission.WRITE)
def create(call: Call, body: NewCredential) -> Json:
    auth, secrets = body.auth.read()
    credential = Credential(
        id=new_id("vcrd_"),
        vault_id=call.path["vault"],
        auth=auth,
        name=body.display_name or None,
        metadata=body.metadata or {},
    )
    return _render(call.runtime.credentials.vaults.add_credential(call.tx, credential, secrets))


@router.get(_ALL, Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    vault = stored.vaults.get(call.tx, call.path["vault"])
    rows, more = stored.page(call.tx, vault.id, query.window())
    return page(query, [_render(row) for row in rows], more)


@router.get(_ONE, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call.runtime.credentials.vaults.credential(call.tx, *_ids(call)))


@router.post(_ONE, Permission.WRITE)
def update(call: Call, body: CredentialChanges) -> Json:
    vaults = call.runtime.credentials.vaults
    return _render(vaults.update_credential(call.tx, *_ids(call), body.apply))


@router.post(f"{_ONE}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(call.runtime.credentials.vaults.archive_credential(call.tx, *_ids(call)))


@router.delete(_ONE, Permission.WRITE)
def delete(call: Call) -> Json:
    call.runtime.credentials.vaults.delete_credential(call.tx, *_ids(call))
    gone = call.path["id"]
    return {"type": "vault_credential_deleted", "id": gone, "vault_credential_id": gone}


@router.post(f"{_ONE}/mcp_oauth_validate", Permission.WRITE)
async def validate(call: Call) -> Raw:
    credentials = call.runtime.credentials
    credential, secrets = await call.read(lambda: credentials.vaults.open(call.tx, *_ids(call)))
    verdict, probe, refresh = await validation.validate(
        credentials.refresher, call.caller.tenant, credential, secrets
    )
    result = {
        "type": "vault_credential_validation",
        "credential_id": credential.id,
        "vault_id": credential.vault_id,
        "validated_at": now(),
        "has_refresh_token": bool(secrets and secrets.refresh_token),
        "status": verdict,
        "mcp_probe": probe and {"method": probe.method, "http_response": _answer(probe.answer)},
        "refresh": refresh and {"status": refresh.status, "http_response": _answer(refresh.answer)},
    }
    return await call.write(lambda: result)


def _ids(call: Call) -> tuple[str, str]:
    return call.path["vault"], call.path["id"]


def _answer(answer: Answer | None) -> Json | None:
    if answer is None:
        return None
    return {
        "status_code": answer.status,
        "content_type": answer.content_type,
        "body": answer.body,
        "body_truncated": answer.truncated,
    }


def _render(credential: Credential) -> Json:
    return {
        "type": "vault_credential",
        "id": credential.id,
        "vault_id": credential.vault_id,
        "display_name": credential.name,
        "auth": auths.render(credential.auth),
        "metadata": credential.metadata,
        "created_at": credential.created_at,
        "updated_at": credential.updated_at,
        "archived_at": credential.archived_at,
    }
