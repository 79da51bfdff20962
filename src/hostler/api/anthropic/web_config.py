"""The web tools' settings, from the wire to the core's and back."""

from typing import Literal

from msgspec.structs import asdict

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.specs import ToolRule
from hostler.core.web import Location, Source, UrlSources, WebSettings

Shorthand = Literal["all", "none"]


class ToolReference(Body):
    type: Literal["tool_reference"]
    name: str


class SourceParam(Body):
    type: Literal["all", "none", "only", "except"]
    tools: list[ToolReference] | None = None


class UrlSourcesParam(Body):
    user_input: Shorthand | SourceParam | None = None
    client_tool_results: Shorthand | SourceParam | None = None
    server_tool_results: Shorthand | SourceParam | None = None


class LocationParam(Body):
    type: Literal["approximate"]
    city: str | None = None
    region: str | None = None
    country: str | None = None
    timezone: str | None = None


class WebFields(Body, kw_only=True):
    allowed_domains: list[str] | None = None
    blocked_domains: list[str] | None = None
    max_content_tokens: int | None = None
    url_sources: UrlSourcesParam | None = None
    user_location: LocationParam | None = None

    def web_settings(self) -> WebSettings | None:
        sources, place = self.url_sources, self.user_location
        settings = WebSettings(
            self.allowed_domains,
            self.blocked_domains,
            self.max_content_tokens,
            UrlSources(**{k: _source(v) for k, v in asdict(sources).items()}) if sources else None,
            Location(place.city, place.region, place.country, place.timezone) if place else None,
        )
        return None if settings == WebSettings() else settings


def _source(param: Shorthand | SourceParam | None) -> Source | None:
    if not isinstance(param, SourceParam):
        return Source(param) if param else None
    return Source(param.type, None if param.tools is None else [tool.name for tool in param.tools])


def render_web(rule: ToolRule) -> Json:
    web = rule.web or WebSettings()
    shown: Json = {name: value for name, value in asdict(web).items() if value is not None}
    if web.user_location:
        shown["user_location"] = {"type": "approximate", **asdict(web.user_location)}
    if rule.name == "web_fetch":
        shown["url_sources"] = web.url_sources and {
            name: source and _render_source(source)
            for name, source in asdict(web.url_sources).items()
        }
    return shown


def _render_source(source: Source) -> Json:
    tools = [{"type": "tool_reference", "name": name} for name in source.tools or ()]
    return {"type": source.type, "tools": tools} if tools else {"type": source.type}
