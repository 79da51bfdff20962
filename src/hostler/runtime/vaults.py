"""What users can do with vaults and their credentials."""

from collections.abc import Callable

import msgspec

from hostler.core.errors import Conflict, Invalid
from hostler.core.ids import now
from hostler.core.vaults import Credential, Secrets, Variable, Vault, purpose
from hostler.runtime.vault_rules import check_credential, check_labels
from hostler.store import vaults as stored
from hostler.store.secrets import SecretBox
from hostler.store.sql import Tx

MAX_CREDENTIALS = 20

Opened = tuple[Credential, Secrets]


class Vaults:
    """Every change to a credential locks its vault first.

    `changed` is called after the commit of each, and `wiped` too if a secret was removed.
    """

    def __init__(
        self, box: SecretBox, changed: Callable[[], object], wiped: Callable[[], object]
    ) -> None:
        self._box = box
        self._changed = changed
        self._wiped = wiped

    def create(self, tx: Tx, vault: Vault) -> Vault:
        check_labels(vault)
        return stored.vaults.add(tx, vault)

    def update(self, tx: Tx, vault_id: str, change: Callable[[Vault], Vault]) -> Vault:
        vault = self._lock_unarchived(tx, vault_id)
        if (changed := change(vault)) != vault:
            check_labels(changed)
            changed.updated_at = now()
            stored.vaults.save(tx, changed)
        return changed

    def archive(self, tx: Tx, vault_id: str) -> Vault:
        vault = stored.vaults.archive(tx, vault_id)
        for credential, _ in stored.live(tx, vault_id):
            stored.set_secrets(tx, credential, None)
            stored.credentials.archive(tx, credential.id)
        tx.after_commit(self._changed)
        tx.after_commit(self._wiped)
        return vault

    def delete(self, tx: Tx, vault_id: str) -> None:
        stored.delete_vault(tx, vault_id)
        tx.after_commit(self._changed)
        tx.after_commit(self._wiped)

    def credential(
        self, tx: Tx, vault_id: str, credential_id: str, *, lock: bool = False
    ) -> Credential:
        stored.vaults.get(tx, vault_id, lock=lock)
        credential = stored.credentials.get(tx, credential_id)
        if credential.vault_id != vault_id:
            raise stored.credentials.missing(credential_id)
        return credential

    def opened(self, tx: Tx, vault_id: str) -> list[Opened]:
        """A vault's live credentials. One that is gone has none."""
        return [(one, self._open(tx, sealed)) for one, sealed in stored.live(tx, vault_id)]

    def open(
        self, tx: Tx, vault_id: str, credential_id: str, *, lock: bool = False
    ) -> tuple[Credential, Secrets | None]:
        """An archived credential has no secrets."""
        credential = self.credential(tx, vault_id, credential_id, lock=lock)
        sealed = {one.id: each for one, each in stored.live(tx, vault_id)}.get(credential_id)
        return credential, self._open(tx, sealed) if sealed else None

    def add_credential(
        self, tx: Tx, credential: Credential, secrets: Secrets, *, several_for_server: bool = False
    ) -> Credential:
        """Of several for one MCP server, a session uses the one that it names, or the oldest."""
        self._lock_unarchived(tx, credential.vault_id)
        check_credential(credential, secrets, None)
        others = [one for one, _ in stored.live(tx, credential.vault_id)]
        alone = isinstance(credential.auth, Variable) or not several_for_server
        for other in others if alone else ():
            if purpose(other.auth) == purpose(credential.auth):
                same = "variable" if isinstance(other.auth, Variable) else "MCP server"
                raise Conflict(
                    f"The credential {other.id} of this vault is for the same {same}. "
                    "Update or archive that one.",
                    code="credential_already_exists",
                )
        if len(others) >= MAX_CREDENTIALS:
            raise Invalid(
                f"A vault holds at most {MAX_CREDENTIALS} credentials that are not archived.",
                code="credential_limit_exceeded",
            )
        stored.credentials.add(tx, credential)
        self._set_secrets(tx, credential, secrets)
        return credential

    def update_credential(
        self,
        tx: Tx,
        vault_id: str,
        credential_id: str,
        change: Callable[[Credential, Secrets], Opened],
    ) -> Credential:
        old, old_secrets = self.open(tx, vault_id, credential_id, lock=True)
        if old_secrets is None:
            raise Invalid(f"The credential {credential_id} is archived, so it can only be read.")
        credential, secrets = change(old, old_secrets)
        if (credential, secrets) != (old, old_secrets):
            check_credential(credential, secrets, old)
            credential.updated_at = now()
            stored.credentials.save(tx, credential)
            self._set_secrets(tx, credential, secrets)
        return credential

    def archive_credential(self, tx: Tx, vault_id: str, credential_id: str) -> Credential:
        self._set_secrets(tx, self.credential(tx, vault_id, credential_id, lock=True), None)
        return stored.credentials.archive(tx, credential_id)

    def delete_credential(self, tx: Tx, vault_id: str, credential_id: str) -> None:
        self._set_secrets(tx, self.credential(tx, vault_id, credential_id, lock=True), None)
        stored.credentials.delete(tx, credential_id)

    def _lock_unarchived(self, tx: Tx, vault_id: str) -> Vault:
        vault = stored.vaults.get(tx, vault_id, lock=True)
        if vault.archived_at:
            raise Invalid(f"The vault {vault_id} is archived, so it can only be read.")
        return vault

    def _open(self, tx: Tx, sealed: bytes) -> Secrets:
        return msgspec.json.decode(self._box.open(sealed, tx.tenant), type=Secrets)

    def _set_secrets(self, tx: Tx, credential: Credential, secrets: Secrets | None) -> None:
        sealed = self._box.seal(msgspec.json.encode(secrets), tx.tenant) if secrets else None
        stored.set_secrets(tx, credential, sealed)
        tx.after_commit(self._changed)
        if secrets is None:
            tx.after_commit(self._wiped)
