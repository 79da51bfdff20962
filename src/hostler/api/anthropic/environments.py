"""/v1/environments"""

from functools import partial
from typing import Literal, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hostler.api.anthropic.fields import MetadataPatch, given, patched
from hostler.api.call import Call
from hostler.api.decoding import Body, refuse
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.ids import new_id
from hostler.core.specs import Environment, Network
from hostler.runtime import environments
from hostler.store import collections

T = TypeVar("T")
router = Router()
_MANAGERS = ("apt", "cargo", "gem", "go", "npm", "pip")


class Unrestricted(Body, tag="unrestricted"):
    pass


class Limited(Body, tag="limited"):
    allowed_hosts: list[str] | None = None
    allow_package_managers: bool | None = None
    allow_mcp_servers: bool | None = None


class Config(Body):
    type: Literal["cloud", "anthropic_cloud", "self_hosted"]
    networking: Unrestricted | Limited | None = None
    packages: dict[str, list[str] | Literal["packages"] | None] | None = None

    def network(self, old: Network) -> Network:
        refuse(self.type == "self_hosted", "config.type", "self-hosted environments")
        wanted = any(names for manager, names in (self.packages or {}).items() if manager != "type")
        refuse(wanted, "config.packages", "installing packages")
        match self.networking:
            case None:
                return old
            case Unrestricted():
                return Network()
            case Limited(allowed_hosts=hosts) as limited:
                return Network(
                    (old.allowed_hosts or []) if hosts is None else hosts,
                    _either(limited.allow_package_managers, old.allow_package_managers),
                    _either(limited.allow_mcp_servers, old.allow_mcp_servers),
                )


def _either(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


class EnvironmentFields(Body, kw_only=True):
    name: str | None = None
    description: str | UnsetType | None = UNSET
    config: Config | None = None
    metadata: MetadataPatch = UNSET
    scope: Literal["organization", "account"] | None = None

    def apply(self, old: Environment) -> Environment:
        refuse(self.scope == "account", "scope", "environments private to one account")
        return replace(
            old,
            name=old.name if self.name is None else self.name,
            network=self.config.network(old.network) if self.config else old.network,
            metadata={k: v for k, v in patched(old.metadata, self.metadata).items() if v},
            **given(description=self.description),
        )


@router.post("/v1/environments", Permission.WRITE)
def create(call: Call, body: EnvironmentFields) -> Json:
    environment = body.apply(Environment(id=new_id("env_"), name=""))
    return _render(call, environments.create(call.tx, call.runtime.builds, environment))


@router.get("/v1/environments", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, collections.environments, query, partial(_render, call))


@router.get("/v1/environments/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call, collections.environments.get(call.tx, call.path["id"]))


@router.post("/v1/environments/{id}", Permission.WRITE)
def update(call: Call, body: EnvironmentFields) -> Json:
    return _render(call, environments.update(call.tx, call.path["id"], body.apply))


@router.post("/v1/environments/{id}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(call, collections.environments.archive(call.tx, call.path["id"]))


@router.delete("/v1/environments/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    collections.environments.delete(call.tx, gone := call.path["id"])
    return {"type": "environment_deleted", "id": gone, "environment_id": gone}


def _render(call: Call, environment: Environment) -> Json:
    # SDKs of the first API version take no null here.
    no_description = "" if call.header(b"anthropic-version") == "2023-06-01" else None
    network = environment.network
    networking: Json = {"type": "unrestricted"}
    if network.allowed_hosts is not None:
        networking = {
            "type": "limited",
            "allowed_hosts": network.allowed_hosts,
            "allow_package_managers": network.allow_package_managers,
            "allow_mcp_servers": network.allow_mcp_servers,
        }
    return {
        "type": "environment",
        "id": environment.id,
        "name": environment.name,
        "description": _either(environment.description, no_description),
        "config": {
            "type": "cloud",
            "networking": networking,
            "packages": {"type": "packages", **{manager: [] for manager in _MANAGERS}},
        },
        "metadata": environment.metadata,
        "scope": "organization",
        "created_at": environment.created_at,
        "updated_at": environment.updated_at,
        "archived_at": environment.archived_at,
    }
