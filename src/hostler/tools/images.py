"""Making any image safe to keep in a conversation, where one bad one would fail every request."""

import asyncio
import base64
import io
import re
import zlib

from hostler.core.content import Image

# Providers refuse more than 2000 pixels a side once a request has many images, and 5 MB of base64.
MAX_SIDE = 2000
MAX_BYTES = 3_750_000
MAX_PIXELS = 64_000_000

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


class BadImage(Exception):
    """The message says what is wrong with it."""


def looks_like_image(start: bytes | bytearray) -> bool:
    return bool(_SIGNATURE.match(start))


async def prepare_image(data: bytes) -> Image:
    """Decode all of it, and shrink it if it is too large. Raises BadImage."""
    return await asyncio.to_thread(_prepare, data)


def _prepare(data: bytes) -> Image:
    try:
        kind, data = _fit(_without_damaged_extras(data))
    except BadImage:
        raise
    except Exception:  # Pillow's decoders raise many kinds
        raise BadImage("It is not a whole PNG, JPEG, GIF or WebP image") from None
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode())


def _without_damaged_extras(data: bytes) -> bytes:
    """Viewers skip a PNG's optional chunk whose checksum is wrong, where Pillow gives up."""
    if not data.startswith(b"\x89PNG"):
        return data
    kept, at = bytearray(data[:8]), 8
    while (kind := data[at + 4 : at + 8]).isalpha() and kind != b"IDAT":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        sound = zlib.crc32(data[at + 4 : end - 4]) == int.from_bytes(data[end - 4 : end])
        if sound or kind[:1].isupper():
            kept += data[at:end]
        at = end
    return data if len(kept) == at else bytes(kept) + data[at:]


def _fit(data: bytes) -> tuple[str, bytes]:
    from PIL import Image as pillow
    from PIL import ImageOps

    with pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
        if source.width * source.height > MAX_PIXELS:
            raise BadImage(f"At {source.width}x{source.height} it has too many pixels")
        kind = source.format or ""
        source.load()
        fits = max(source.size) <= MAX_SIDE and len(data) <= MAX_BYTES
        if fits and kind in _FORMATS and not getattr(source, "is_animated", False):
            return kind, data
        image = source.convert("RGBA" if source.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    ImageOps.exif_transpose(image, in_place=True)
    if kind != "JPEG":
        image.save(out := io.BytesIO(), "PNG")
        if out.tell() <= MAX_BYTES:
            return "PNG", out.getvalue()
    flat = pillow.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    # Even noise fits at this size and quality.
    flat.save(out := io.BytesIO(), "JPEG", quality=80)
    return "JPEG", out.getvalue()
