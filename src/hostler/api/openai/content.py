"""Content parts, from the wire to the core's and back."""

import base64
import re
from collections.abc import Iterable

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.content import Content, Document, Image, Text, decode_text
from hostler.core.errors import Invalid

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")
_WEB = ("https://", "http://")


class InputText(Body, tag="input_text"):
    text: str


class InputImage(Body, tag="input_image"):
    image_url: str | None = None
    file_id: str | None = None


class InputFile(Body, tag="input_file"):
    """As in OpenAI's Responses API. The Agents API's own types have no such part."""

    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None


Part = InputText | InputImage | InputFile
Parts = str | list[Part]


def parse_content(parts: Parts, param: str) -> list[Content]:
    if isinstance(parts, str):
        return [Text(parts)]
    return [_parse(part, f"{param}[{n}]") for n, part in enumerate(parts)]


def _parse(part: Part, param: str) -> Content:
    match part:
        case InputText():
            return Text(part.text)
        case InputImage(image_url=str(url), file_id=None):
            return _image(url, param)
        case InputImage(image_url=None, file_id=str(file_id)):
            return Image(file_id=file_id)
        case InputImage():
            raise Invalid("An image has `image_url` or `file_id`.", param=f"{param}.image_url")
        case InputFile(file_id=str(file_id), file_data=None, file_url=None):
            return Document(file_id=file_id, title=part.filename)
        case InputFile(file_id=None, file_data=str(data), file_url=None):
            return _document(data, part.filename, f"{param}.file_data")
        case InputFile(file_id=None, file_data=None, file_url=str(url)) if url.startswith(_WEB):
            return Document(url=url, title=part.filename)
    raise Invalid(
        "A file has one of `file_id`, `file_data` and an http(s) `file_url`.", param=param
    )


def _document(given: str, title: str | None, param: str) -> Document:
    encoded = given.rpartition(";base64,")[2]
    try:
        data = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise Invalid("Give base64, or a base64 data URL.", param=param) from None
    if data.startswith(b"%PDF-"):
        return Document(media_type="application/pdf", data=encoded, title=title)
    if not (text := decode_text(data)):
        raise Invalid("A file in a message is a PDF, or text in UTF-8 or UTF-16.", param=param)
    return Document(media_type="text/plain", text=text, title=title)


def _image(url: str, param: str) -> Image:
    if match := _DATA_URL.match(url):
        return Image(media_type=match[1], data=url[match.end() :])
    if url.startswith(_WEB):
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
