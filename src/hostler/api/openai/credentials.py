"""/openai/v1/vaults/{id}/credentials"""

from functools import partial

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hostler.api import credential_auth as auths
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.openai.pages import page
from hostler.api.openai.vaults import VAULT, VaultQuery, filtered, trimmed
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.ids import new_id
from hostler.core.vaults import Auth, Credential, Secrets, Variable, purpose
from hostler.runtime.vaults import Opened
from hostler.store import vaults as stored

CREDENTIALS = VAULT + "/credentials"
CREDENTIAL = CREDENTIALS + "/{id}"

router = Router()


class NewCredential(Body):
    name: str
    auth: auths.NewVariable | auths.NewBearer | auths.NewOAuth
    metadata: dict[str, str] | None = None


class VariableChanges(Body, tag="environment_variable"):
    secret_value: str

    def shared(self) -> auths.VariableChanges:
        return auths.VariableChanges(self.secret_value)


class BearerChanges(Body, tag="static_bearer"):
    token: str

    def shared(self) -> auths.BearerChanges:
        return auths.BearerChanges(self.token)


class RefreshChanges(Body):
    refresh_token: str | None = None
    scope: str | UnsetType | None = UNSET
    token_endpoint_auth: auths.ClientLogin | None = None

    def shared(self) -> auths.RefreshChanges:
        scope = None if self.scope is UNSET else self.scope or ""
        return auths.RefreshChanges(self.refresh_token, scope, self.token_endpoint_auth)


class OAuthChanges(Body, tag="mcp_oauth"):
    access_token: str | None = None
    expires_at: auths.Moment | UnsetType | None = UNSET
    refresh: RefreshChanges | None = None

    def shared(self) -> auths.OAuthChanges:
        """A new token does not inherit the old one's expiry."""
        expires_at = None if self.access_token and self.expires_at is UNSET else self.expires_at
        refresh = self.refresh.shared() if self.refresh else None
        return auths.OAuthChanges(self.access_token, expires_at, refresh)


class CredentialChanges(Body):
    auth: VariableChanges | BearerChanges | OAuthChanges | None = None
    metadata: dict[str, str] | UnsetType = UNSET

    def apply(self, old: Credential, secrets: Secrets) -> Opened:
        auth = old.auth
        if self.auth:
            auth, secrets = self.auth.shared().apply(auth, secrets)
        metadata = old.metadata if self.metadata is UNSET else self.metadata
        return replace(old, auth=auth, metadata=metadata), secrets


@router.post(CREDENTIALS, Permission.WRITE, 201)
def create(call: Call, body: NewCredential) -> Json:
    auth, secrets = body.auth.read()
    credential = Credential(
        id=new_id("vcrd_"),
        vault_id=call.path["vault"],
        auth=_normalized(auth),
        name=trimmed(body.name),
        metadata=body.metadata or {},
    )
    vaults = call.runtime.credentials.vaults
    return _render(vaults.add_credential(call.tx, credential, secrets, several_for_server=True))


@router.get(CREDENTIALS, Permission.READ)
def list_all(call: Call, query: VaultQuery) -> Json:
    vault = stored.vaults.get(call.tx, call.path["vault"])
    found, more = filtered(call, query, partial(stored.page, call.tx, vault.id))
    return page(query, map(_render, found), more)


@router.get(CREDENTIAL, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call.runtime.credentials.vaults.credential(call.tx, *_ids(call)))


@router.post(CREDENTIAL, Permission.WRITE)
def update(call: Call, body: CredentialChanges) -> Json:
    vaults = call.runtime.credentials.vaults
    return _render(vaults.update_credential(call.tx, *_ids(call), body.apply))


@router.delete(CREDENTIAL, Permission.WRITE)
def delete(call: Call) -> Json:
    call.runtime.credentials.vaults.delete_credential(call.tx, *_ids(call))
    return {"object": "vault.credential.deleted", "id": call.path["id"], "deleted": True}


def _ids(call: Call) -> tuple[str, str]:
    return call.path["vault"], call.path["id"]


def _normalized(auth: Auth) -> Auth:
    if not (isinstance(auth, Variable) and auth.hosts):
        return auth
    return replace(auth, hosts=tuple(dict.fromkeys(host.lower() for host in auth.hosts)))


def _render(credential: Credential) -> Json:
    auth = auths.render(credential.auth)
    auth.pop("injection_location", None)
    return {
        "object": "vault.credential",
        "id": credential.id,
        "vault_id": credential.vault_id,
        "name": credential.name or purpose(credential.auth).removesuffix("?"),
        "auth": auth,
        "metadata": credential.metadata,
        "created_at": int(credential.created_at.timestamp()),
        "updated_at": int(credential.updated_at.timestamp()),
    }
