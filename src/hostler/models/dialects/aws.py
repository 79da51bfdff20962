"""AWS's own plumbing: request signatures, and the binary framing of its streams."""

import hashlib
import hmac
import struct
import zlib
from datetime import datetime
from urllib.parse import quote, urlsplit

from hostler.core.conversation import ModelError
from hostler.models.dialects.base import dump
from hostler.models.sse import MAX_EVENT_BYTES

# The size of a header's value by its type; types 6 and 7 state their own.
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def sign(key: str, region: str, method: str, url: str, body: bytes, at: datetime) -> dict[str, str]:
    """Signature Version 4, from a key written as ACCESS_KEY_ID:SECRET or ID:SECRET:TOKEN."""
    access_key, secret, *token = key.split(":", 2)
    parts = urlsplit(url)
    stamp = at.strftime("%Y%m%dT%H%M%SZ")
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    headers = {"host": host, "x-amz-date": stamp}
    if token:
        headers["x-amz-security-token"] = token[0]
    names = ";".join(headers)
    request = [
        method,
        quote(parts.path),  # encoded a second time, as every service but S3 expects
        "&".join(sorted(parts.query.split("&"))),
        "".join(f"{name}:{value}\n" for name, value in headers.items()),
        names,
        hashlib.sha256(body).hexdigest(),
    ]
    scope = (stamp[:8], region, "bedrock", "aws4_request")
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    signature = f"AWS4{secret}".encode()
    for step in (*scope, "\n".join(("AWS4-HMAC-SHA256", stamp, "/".join(scope), digest))):
        signature = hmac.digest(signature, step.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={access_key}/{'/'.join(scope)}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )
    return headers


class EventStreamParser:
    """Yields each message as JSON: {its name: its payload}, or an `error` with a `type`."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        rest, events = self._rest, []
        rest += chunk
        while len(rest) >= 12:
            size, header_size, checksum = struct.unpack_from(">III", rest)
            if zlib.crc32(rest[:8]) != checksum or not 16 + header_size <= size <= MAX_EVENT_BYTES:
                raise ModelError("server", "The reply is not an AWS event stream.")
            if len(rest) < size:
                break
            message = bytes(rest[:size])
            del rest[:size]
            if zlib.crc32(message[:-4]) != int.from_bytes(message[-4:]):
                raise ModelError("connection", "The reply was damaged on its way.")
            headers = _headers(message[12 : 12 + header_size])
            payload = message[12 + header_size : -4]
            if name := headers.get(":event-type"):
                events.append(b"{%b:%b}" % (dump(name), payload or b"{}"))
            else:
                kind = headers.get(":exception-type") or headers.get(":error-code")
                said = headers.get(":error-message") or payload.decode(errors="replace")
                events.append(dump({"error": {"type": kind, "message": said}}))
        return events

    def finish(self) -> list[bytes]:
        return []


def _headers(raw: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(raw):
        name = raw[at + 1 : at + 1 + raw[at]]
        at += raw[at] + 2
        if (size := _VALUE_SIZES.get(raw[at - 1])) is None:
            size, at = int.from_bytes(raw[at : at + 2]), at + 2
        headers[name.decode()] = raw[at : at + size].decode(errors="replace")
        at += size
    return headers
