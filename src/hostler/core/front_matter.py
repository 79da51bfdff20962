"""The properties at the top of a note. Only aliases are read, so a slip elsewhere is harmless."""

import re

from hostler.core.errors import Invalid

MAX_ALIASES_TEXT = 10_000
_MOST_BRACKETS = 50  # the YAML reader slows down with nesting

_OPENING = re.compile(r"\s*+---[^\S\n]*+\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*+$", re.MULTILINE)
_FIRST_FIELD = re.compile(r"(?:\s*+#.*+)*+\s*+[^\s:][^\n:]*+:")
_ALIASES = re.compile(
    r"""^( *+)["']?alias(?:es)?["']?[ \t]*+:(.*+(?:\n(?:\1[ \t\xa0\]#-].*+|(?=\n)))*+)""",
    re.MULTILINE | re.IGNORECASE,
)


def split(text: str) -> tuple[str, int]:
    """The header, and where the body starts. Lines end in a line feed."""
    if (opening := _OPENING.match(text)) and (closing := _CLOSING.search(text, opening.end())):
        header = text[opening.end() : closing.start()]
        if _FIRST_FIELD.match(header):
            return header, closing.end()
    return "", 0


def aliases(header: str) -> tuple[str, ...]:
    margin = len(header) - len(header.lstrip(" "))
    fields = [found[2] for found in _ALIASES.finditer(header) if len(found[1]) == margin]
    if sum(len(field) + 100 for field in fields) > MAX_ALIASES_TEXT:
        raise Invalid(f"Its aliases take about {MAX_ALIASES_TEXT:,} characters or more.")
    names = (name.strip() for field in fields for name in _names(field))
    # An escape in YAML can spell half of a character, which no answer could carry.
    whole = (name.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for name in names)
    return tuple(dict.fromkeys(filter(None, whole)))


def _names(field: str) -> list[str]:
    import yaml

    field, value = field.replace("\xa0", " ").expandtabs(2), None
    try:
        if field.count("[") + field.count("{") <= _MOST_BRACKETS:
            value = yaml.load(f"aliases: {field}", yaml.BaseLoader)["aliases"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        pass
    if value in ("null", "~"):
        return []
    if isinstance(value, str) and not re.match(r"\s*[-*\u2022\u2013]", field):
        return [value] if field.lstrip()[:1] in "\"'" else value.split(",")
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return value
    raise Invalid("Its aliases are not a YAML list of names, such as [One, Two].")
