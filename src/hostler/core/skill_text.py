"""Reads a skill's Markdown: a YAML header between `---` lines, then the instructions.

People write headers by hand, so what is plainly meant is taken, and anything else is a fault.
"""

import codecs
import contextlib
import re
import textwrap
import unicodedata
from typing import Any, NamedTuple

from hostler.core.errors import Invalid
from hostler.core.skills import Header

SKILL_FILE = "SKILL.md"
MAX_TEXT_BYTES = 2**20
MAX_HEADER = 2**14
MAX_NAME = 64
MAX_TRIGGERS = 200

_FENCE = re.compile(r"^[^\S\n]{0,1}(?:-{3,}|\.{3})[^\S\n]*$", re.MULTILINE)
_OPENING = re.compile(r"-{3,}[^\S\n]*\n")
_FIELD = re.compile(r"^([\w-]+)[^\S\n]*[:\uff1a](?!//)", re.MULTILINE)
_ASTRAY = re.compile(
    r"(?:\A|^[-\u2013\u2014+]+ *\n)(?:.*\n){0,3}?(?<![^\n])(?:name|description|triggers) *[:=]",
    re.MULTILINE | re.IGNORECASE,
)
_USED = ("name", "description", "triggers", "type", "disable-model-invocation")


class SkillText(NamedTuple):
    header: Header
    instructions: str
    fields: frozenset[str]  # those of ours that its header has


def is_skill_file(name: str) -> bool:
    return name.lower() == "skill.md"


def slug(name: str) -> str:
    """A name that is safe as a folder's, and that cannot be taken for an id."""
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", name).lower()).strip("-")


def read_skill(data: bytes, default_name: str) -> SkillText:
    """Raises Invalid, with a message that can follow the file's path."""
    text = _decoded(data)
    fields: dict[str, Any] = {}
    if opening := _OPENING.match(text):
        if not (closing := _FENCE.search(text, opening.end())):
            raise Invalid("Its header has no closing `---` line.")
        fields = _fields(text[opening.end() : closing.start()])
        text = text[closing.end() :].strip()
    elif _ASTRAY.search(text[:1000].removeprefix("```").partition("```")[0]):
        raise Invalid("Its header must open the file, between two `---` lines.")
    name = slug(_text(fields, "name") or default_name)
    if not 0 < len(name) <= MAX_NAME or len(name.encode()) > 200:
        raise Invalid(f"Its header needs a `name` of 1 to {MAX_NAME} letters, digits and hyphens.")
    first_line = text.partition("\n")[0].strip("# ")[:200]
    if not (description := _text(fields, "description") or first_line):
        raise Invalid("It has neither a description nor instructions.")
    header = Header(
        name,
        description,
        _triggers(fields.get("triggers", "")),
        always=_text(fields, "type").lower() == "repo",
        unlisted=_text(fields, "disable-model-invocation").lower() in ("true", "yes", "on"),
    )
    return SkillText(header, text, frozenset(fields))


def _decoded(data: bytes) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise Invalid(f"It is over {MAX_TEXT_BYTES >> 20} MB. Move the details to other files.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-16" if wide else "utf-8")):
            return re.sub(r"\r\r\n|\r\n?", "\n", text.lstrip("\ufeff")).strip()
    raise Invalid("It is not UTF-8, or has a NUL character. Save it as UTF-8 text.")


def _fields(header: str) -> dict[str, Any]:
    """By YAML's rules where they hold, and otherwise field by field."""
    if len(header) > MAX_HEADER:
        raise Invalid(f"Its header has over {MAX_HEADER:,} characters.")
    header = textwrap.dedent(header.replace("\xa0", " ").expandtabs(2))
    before, *rest = _FIELD.split(header)
    written: dict[str, str] = {}
    for key, text in zip(map(str.lower, rest[::2]), rest[1::2], strict=True):
        if key in written and key in _USED:
            raise Invalid(f"Its header has `{key}` twice.")
        written[key] = text
    if isinstance(whole := _yaml(header), dict):
        fields = {key.lower(): value for key, value in whole.items()}
    elif stray := _uncommented(before):
        raise Invalid(f"Its header has {stray[:60]!r} where `field: value` should be.")
    else:
        fields = {key: _alone(key, text) for key, text in written.items() if key in _USED}
    # YAML would end a bare sentence at " #", and take one in brackets for a list.
    bare = _uncommented(written.get("description", ""))
    if bare and bare[0] not in "\"'|>&*":
        fields["description"] = bare
    return {key: fields[key] for key in _USED if key in fields}


def _alone(key: str, text: str) -> Any:
    if isinstance(parsed := _yaml(f"{key}: {text}"), dict) and len(parsed) == 1:
        return parsed[key]
    if key != "description":
        raise Invalid(f"The `{key}` in its header is not valid YAML. Check its quotes and indents.")
    return re.sub(r"\A[|>][-+]?\s", "", _uncommented(text))


def _uncommented(text: str) -> str:
    return re.sub(r"(?m)^#.*", "", text).strip()


def _yaml(text: str) -> Any:
    """Every scalar stays a string, so that `no` and `3.10` are what they say. None if invalid."""
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None


def _text(fields: dict[str, Any], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise Invalid(f"The `{key}` in its header must be text.")
    return _one_line(value)


def _one_line(text: str) -> str:
    """Escapes in YAML can spell characters that no database or model takes."""
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(whole.replace("\0", " ").split())


def _triggers(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        if re.match(r"[-*\u2022\u2013]", value):
            raise Invalid("Write each of its `triggers` as `- word`, with a space.")
        value = [word for word in re.split(r"[,;\n]", value) if word.strip()]
    if not (isinstance(value, list) and all(isinstance(one, str) and one.strip() for one in value)):
        raise Invalid("Its `triggers` must be a list of words. Quote one that has `:` or `#`.")
    if len(value) > MAX_TRIGGERS:
        raise Invalid(f"It has over {MAX_TRIGGERS} triggers.")
    return tuple(map(_one_line, value))
