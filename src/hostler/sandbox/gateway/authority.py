"""The certificate authority that sandboxes trust. Its key lasts as long as they do, in memory."""

import asyncio
import os
import ssl
import tempfile
import time
from datetime import timedelta
from functools import lru_cache
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hostler.core.ids import now
from hostler.net import hosts

_PEM = serialization.Encoding.PEM
_DAY_SECONDS = 86_400


class Authority:
    def __init__(self) -> None:
        self._key, self._leaf_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self._name = _name(f"Hostler gateway {os.urandom(4).hex()}")
        root = self._begin(self._name, self._key, days=3650, signs=True)
        self.certificate = root.sign(self._key, hashes.SHA256()).public_bytes(_PEM).decode()
        # The ssl module reads keys only from files, so this one is locked before it is written.
        self._password = os.urandom(32).hex().encode()
        self._locked_key = self._leaf_key.private_bytes(
            _PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(self._password),
        )
        self._cached = lru_cache(256)(self._context)

    async def context_for(self, host: str) -> ssl.SSLContext:
        """For answering as `host`."""
        return await asyncio.to_thread(self._cached, host, int(time.time() // _DAY_SECONDS))

    def _context(self, host: str, _day: int) -> ssl.SSLContext:
        names: list[x509.GeneralName] = [x509.DNSName(host)]
        if hosts.is_address(host):  # through a proxy, npm checks any address as if it were this
            names = [x509.IPAddress(ip_address(host)), x509.DNSName("localhost")]
        leaf = (
            self._begin(_name(host[-64:]), self._leaf_key, days=30, signs=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.options |= ssl.OP_NO_RENEGOTIATION
        with tempfile.NamedTemporaryFile() as file:
            file.write(leaf.public_bytes(_PEM) + self._locked_key)
            file.flush()
            context.load_cert_chain(file.name, password=self._password)
        return context

    def _begin(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, days: int, signs: bool
    ) -> x509.CertificateBuilder:
        """With every extension that strict verifiers ask for."""
        usage = x509.KeyUsage(True, False, False, False, False, signs, signs, False, False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now() - timedelta(days=1))
            .not_valid_after(now() + timedelta(days=days))
            .add_extension(x509.BasicConstraints(signs, 0 if signs else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer, critical=False)
        )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
