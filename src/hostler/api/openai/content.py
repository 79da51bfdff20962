"""Content parts, from the wire to the core's and back."""

import re
from collections.abc import Iterable

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.content import Content, Image, Text
from hostler.core.errors import Invalid

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


class InputText(Body, tag="input_text"):
    text: str


class InputImage(Body, tag="input_image"):
    image_url: str


Parts = str | list[InputText | InputImage]


def parse_content(parts: Parts, param: str) -> list[Content]:
    if isinstance(parts, str):
        return [Text(parts)]
    return [
        Text(part.text) if isinstance(part, InputText) else _image(part.image_url, f"{param}[{n}]")
        for n, part in enumerate(parts)
    ]


def _image(url: str, param: str) -> Image:
    if match := _DATA_URL.match(url):
        return Image(media_type=match[1], data=url[match.end() :])
    if url.startswith(("https://", "http://")):
        return Image(url=url)
    raise Invalid(
        "An image_url is an http(s) URL or a base64 data URL of an image.",
        param=f"{param}.image_url",
    )


def render_content(content: Iterable[Content]) -> list[Json]:
    """This API has no part for the documents, files and search results that /v1/oma/ can send."""
    parts: list[Json] = []
    for block in content:
        if isinstance(block, Text):
            parts.append({"type": "input_text", "text": block.text})
        elif isinstance(block, Image) and not block.file_id:
            url = block.url or f"data:{block.media_type};base64,{block.data}"
            parts.append({"type": "input_image", "image_url": url})
    return parts
