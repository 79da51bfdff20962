"""Reads a multipart/form-data body part by part, in constant memory."""

from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

from hostler.core.errors import Invalid

MAX_FIELD_BYTES = 2**16

_Headers = dict[bytes, bytes]


@dataclass
class Part:
    """`filename` is as it was sent, with any folders. Read `chunks` before the next part."""

    name: str
    filename: str | None
    media_type: str
    chunks: AsyncIterator[bytes]

    async def text(self) -> str:
        value = b""
        async for chunk in self.chunks:
            if len(value := value + chunk) > MAX_FIELD_BYTES:
                raise Invalid(f"A form field has at most {MAX_FIELD_BYTES >> 10} KB.")
        return value.decode(errors="replace")


async def parts(
    content_type: str | None, body: AsyncIterator[bytes], most: int
) -> AsyncIterator[Part]:
    """Raises Invalid, perhaps after some parts, if the body is malformed or has over `most`."""
    kind, options = _options(content_type or "")
    if kind != "multipart/form-data" or not options.get(b"boundary"):
        raise Invalid("Send multipart/form-data, as `curl -F file=@data.csv` does.")
    events = _events(options[b"boundary"], body)

    async def chunks() -> AsyncIterator[bytes]:
        while isinstance(event := await anext(events), bytes):
            yield event

    async for headers in events:
        assert isinstance(headers, dict)
        if (most := most - 1) < 0:
            raise Invalid("The form has too many parts.")
        _, given = _options(headers.get(b"content-disposition", b""))
        names = {key: value.decode(errors="replace") for key, value in given.items()}
        media_type, _ = _options(headers.get(b"content-type", b""))
        yield (part := Part(names.get(b"name", ""), names.get(b"filename"), media_type, chunks()))
        async for _unread in part.chunks:
            pass


def _options(header: str | bytes) -> tuple[str, dict[bytes, bytes]]:
    from python_multipart.multipart import parse_options_header

    try:
        kind, options = parse_options_header(header)
    except ValueError:
        raise Invalid("A header of the form cannot be read.") from None
    return kind.decode("latin-1").strip(), options


async def _events(
    boundary: bytes, body: AsyncIterator[bytes]
) -> AsyncIterator[_Headers | bytes | None]:
    """For each part: its headers, its data in pieces, then None."""
    from python_multipart import MultipartParser

    events: deque[_Headers | bytes | None] = deque()
    headers: _Headers = {}
    name, value, ended = bytearray(), bytearray(), False

    def end_header() -> None:
        headers[bytes(name).lower()] = bytes(value)
        del name[:], value[:]

    def end_headers() -> None:
        events.append(headers.copy())
        headers.clear()

    def end_form() -> None:
        nonlocal ended
        ended = True

    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                "on_header_end": end_header,
                "on_headers_finished": end_headers,
                "on_part_data": lambda data, start, end: events.append(bytes(data[start:end])),
                "on_part_end": lambda: events.append(None),
                "on_end": end_form,
            },
        )
        async for chunk in body:
            parser.write(chunk)
            while events:
                yield events.popleft()
    except ValueError as error:
        raise Invalid(f"The form is malformed: {str(error)[:200]}") from None
    if not ended:
        raise Invalid("The form ends before its last boundary.")
