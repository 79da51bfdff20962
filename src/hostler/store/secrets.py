"""Encryption of secrets at rest."""

import base64
import hmac
import os
from functools import cached_property
from typing import TYPE_CHECKING

from hostler.core.errors import Misconfigured

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


def new_secret_key() -> str:
    return base64.b64encode(os.urandom(32)).decode()


class SecretBox:
    """AES-256-GCM. A sealed value opens only for the tenant that it was sealed for."""

    def __init__(self, secret_key: str) -> None:
        try:
            key = base64.urlsafe_b64decode(secret_key.strip() + "==")
        except ValueError:
            key = b""
        if len(key) != 32:
            raise Misconfigured(
                "The secret key must be 32 bytes in base64. Make one with: openssl rand -base64 32"
            )
        self._sealing_key = hmac.digest(key, b"seal", "sha256")
        self._digest_key = hmac.digest(key, b"digest", "sha256")

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._sealing_key)

    def seal(self, secret: bytes, tenant: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, secret, tenant.encode())

    def open(self, sealed: bytes, tenant: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        nonce, text = sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
        try:
            return self._cipher.decrypt(nonce, text, tenant.encode())
        except InvalidTag:
            raise Misconfigured(
                "A stored secret was encrypted with another secret key. Restore that key "
                "(HOSTLER_SECRET_KEY, or secret.key in the data directory) or save it again."
            ) from None

    def digest(self, data: bytes) -> str:
        return hmac.digest(self._digest_key, data, "sha256").hex()
