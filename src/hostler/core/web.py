"""Settings of the web tools."""

from typing import Literal, get_args

from hostler.core.content import Strict

WEB_TOOLS = ("web_fetch", "web_search")

KeylessEngine = Literal["duckduckgo", "yahoo", "startpage", "wikipedia"]
EngineName = Literal["searxng", "brave", "tavily", KeylessEngine]
KEYLESS: tuple[KeylessEngine, ...] = get_args(KeylessEngine)


class Source(Strict, omit_defaults=True):
    """Whose URLs may be fetched. `tools` goes with `only` and `except`."""

    type: Literal["all", "none", "only", "except"]
    tools: list[str] | None = None


class UrlSources(Strict, omit_defaults=True):
    """None stands for all."""

    user_input: Source | None = None
    client_tool_results: Source | None = None
    server_tool_results: Source | None = None


class Location(Strict, omit_defaults=True):
    city: str | None = None
    region: str | None = None
    country: str | None = None
    timezone: str | None = None


class WebSettings(Strict, omit_defaults=True):
    allowed_domains: list[str] | None = None
    blocked_domains: list[str] | None = None
    max_content_tokens: int | None = None
    url_sources: UrlSources | None = None
    user_location: Location | None = None
