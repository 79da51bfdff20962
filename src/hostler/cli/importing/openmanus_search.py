"""What the [search] table of an OpenManus config means in Hostler."""

import re

from hostler.cli.text import Json
from hostler.core.web import KEYLESS


def search_settings(values: Json, left: dict[str, str]) -> Json:
    """The server's settings. It takes its keys out of `values`."""
    settings: Json = {}
    engines: list[str] = []
    for key in ("search.engine", "search.fallback_engines"):
        given = values.pop(key, [])
        names = [str(n).strip().lower() for n in (given if isinstance(given, list) else [given])]
        engines += [name for name in names if name in KEYLESS]
        if not set(names).issubset(KEYLESS):
            left[key] = f"the engines without a key are {', '.join(KEYLESS)}; others are left out"
    if engines:  # OpenManus goes on to the engines that are not named, too
        settings["search_engines"] = list(dict.fromkeys([*engines, *KEYLESS]))
    for key, name, spell, pattern in (
        ("search.lang", "search_language", str.lower, "([a-z]{2,3})([-_].+)?"),
        ("search.country", "search_country", str.upper, "([A-Z]{2})"),
    ):
        if (value := values.pop(key, None)) is None:
            continue
        if code := re.fullmatch(pattern, spell(str(value).strip())):
            settings[name] = "GB" if code[1] == "UK" else code[1]
        else:
            left[key] = "not a two-letter code"
    for key in ("search.retry_delay", "search.max_retries"):
        if values.pop(key, None) is not None:
            left[key] = "each engine is tried once, and the agent decides whether to search again"
    return settings
