"""API keys, and who a key stands for."""

import hashlib
import hmac
import secrets

from hostler.core.access import FIRST_TENANT, ApiKey, Caller, Role
from hostler.core.errors import Invalid, Unauthenticated
from hostler.core.ids import new_id
from hostler.runtime.cache import Cache
from hostler.store import lookups
from hostler.store.collections import api_keys
from hostler.store.database import Database
from hostler.store.sql import Tx

OPERATOR = Caller(FIRST_TENANT, "admin")


def new_key() -> str:
    return f"hsk_{secrets.token_urlsafe(32)}"


def digest_of(key: str) -> str:
    """Keys are long and random, so a quick hash protects them."""
    return hashlib.sha256(key.encode()).hexdigest()


class Accounts:
    def __init__(self, database: Database, operator_key: str) -> None:
        self.revocations = 0  # when it changes, open streams check their key again
        self._database = database
        self._operator_digest = digest_of(operator_key)
        self._callers = Cache(self._look_up)

    async def authenticate(self, key: str | None) -> Caller:
        if not key:
            raise Unauthenticated(
                "Send an API key in the x-api-key header or as a Bearer token. The first one is "
                "HOSTLER_API_KEY, or the file admin.key in the server's data directory."
            )
        if key.startswith(("hsk_env.", "hsk_work.")):
            from hostler.runtime.work.keys import identify

            # Never cached: a worker that has lost its lease must see no later call.
            return await self._database.read(FIRST_TENANT, lambda tx: identify(tx, key))
        digest = digest_of(key)
        if hmac.compare_digest(digest, self._operator_digest):
            return OPERATOR
        return await self._callers.get(digest)

    def create_key(self, tx: Tx, name: str, role: Role) -> tuple[ApiKey, str]:
        """The key itself is returned this once."""
        if not 0 < len(name.strip()) <= 256:
            raise Invalid("A key's name has 1 to 256 characters.", param="name")
        key = new_key()
        row = ApiKey(
            id=new_id("key_"), name=name, role=role, digest=digest_of(key), preview=key[-4:]
        )
        return api_keys.add(tx, row), key

    def delete_key(self, tx: Tx, key_id: str) -> None:
        api_keys.delete(tx, key_id)
        tx.after_commit(self._revoke)

    def _revoke(self) -> None:
        self._callers.clear()
        self.revocations += 1

    async def _look_up(self, digest: str) -> Caller:
        found = await self._database.read(
            FIRST_TENANT, lambda tx: lookups.key_by_digest(tx, digest)
        )
        if found is None:
            raise Unauthenticated("This API key is not valid on this Hostler server.")
        return Caller(found[0], found[1].role, found[1].id)
