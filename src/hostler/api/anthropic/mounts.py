"""Session resources, from the wire to the core's and back."""

from typing import Literal, assert_never

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.mounts import (
    FileMount,
    MemoryMount,
    Mount,
    RepositoryMount,
    Wanted,
    WantedFile,
    WantedMemory,
    WantedRepository,
)


class FileResource(Body, tag="file"):
    file_id: str
    mount_path: str | None = None


class Branch(Body, tag="branch"):
    name: str


class Commit(Body, tag="commit"):
    sha: str


class RepositoryResource(Body, tag="github_repository"):
    url: str
    authorization_token: str | None = None
    checkout: Branch | Commit | None = None
    mount_path: str | None = None


class MemoryStoreResource(Body, tag="memory_store"):
    memory_store_id: str
    access: Literal["read_write", "read_only"] | None = None
    instructions: str | None = None


ResourceParam = FileResource | RepositoryResource | MemoryStoreResource


def parse_resource(param: ResourceParam) -> Wanted:
    match param:
        case FileResource():
            return WantedFile(param.file_id, param.mount_path)
        case RepositoryResource(checkout=checkout):
            return WantedRepository(
                url=param.url,
                token=param.authorization_token,
                branch=checkout.name if isinstance(checkout, Branch) else None,
                commit=checkout.sha if isinstance(checkout, Commit) else None,
                path=param.mount_path,
            )
        case MemoryStoreResource():
            read_only = param.access == "read_only"
            return WantedMemory(param.memory_store_id, param.instructions, read_only)
        case _:
            assert_never(param)


def render_wanted(wanted: Wanted) -> Json:
    """As it was asked for, but never with a token."""
    if isinstance(wanted, WantedMemory):
        return {
            "type": "memory_store",
            "memory_store_id": wanted.store_id,
            "access": "read_only" if wanted.read_only else "read_write",
            "instructions": wanted.instructions,
        }
    if isinstance(wanted, WantedFile):
        return {"type": "file", "file_id": wanted.file_id, "mount_path": wanted.path}
    return _repository(wanted) | {"mount_path": wanted.path}


def render_resource(mount: Mount) -> Json:
    if isinstance(mount, MemoryMount):
        return {
            "type": "memory_store",
            "memory_store_id": mount.store_id,
            "access": "read_only" if mount.read_only else "read_write",
            "name": mount.name,
            "description": mount.description,
            "instructions": mount.instructions,
            "mount_path": mount.path,
        }
    common = {
        "id": mount.id,
        "mount_path": mount.path,
        "created_at": mount.created_at,
        "updated_at": mount.updated_at,
    }
    if isinstance(mount, FileMount):
        return {"type": "file", "file_id": mount.file_id, **common}
    return _repository(mount) | common


def _repository(one: RepositoryMount | WantedRepository) -> Json:
    checkout = Branch(one.branch) if one.branch else one.commit and Commit(one.commit)
    return {"type": "github_repository", "url": one.url, "checkout": checkout}
