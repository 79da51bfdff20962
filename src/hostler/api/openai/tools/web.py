"""The `web_search` tool, which is the core's two: one searches, and one opens pages."""

from typing import Literal

from msgspec import Raw
from msgspec.structs import asdict, replace

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.tools.kind import ToolKind
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec, ClientTool, ToolRule, Toolset
from hostler.core.web import WEB_TOOLS, Location, WebSettings
from hostler.tools.web.checks import check_web

_SMALL_PAGE_TOKENS = 2000


class WebSearch(Body):
    type: Literal["web_search"]
    allowed_domains: list[str] | None = None
    context_size: Literal["low", "medium", "high"] | None = None
    location: Location | None = None
    mode: Literal["disabled", "cached", "live"] | None = None

    def shown(self) -> Json:
        return {
            "type": self.type,
            "allowed_domains": self.allowed_domains or None,
            "context_size": self.context_size or "medium",
            "location": self.location and asdict(self.location),
            "mode": self.mode or "live",
        }


def _read(draft: Draft, given: dict[str, Raw]) -> None:
    if len(given) > 1:
        raise Invalid("The web_search tool can be listed only once.", param=[*given][1])
    asked = [parse(raw, WebSearch, param) for param, raw in given.items()]
    if [tool.shown() for tool in asked] == _render(draft.spec, True):
        return  # so the settings that only the other API has stay as they are
    tool = asked[0] if asked else WebSearch("web_search", mode="disabled")
    toolset, functions = _toolset(draft.spec), _functions(draft.spec)
    rules = [rule for rule in toolset.rules if rule.name not in WEB_TOOLS]
    for name in WEB_TOOLS:
        opens = name == "web_fetch"
        wanted = tool.mode != "disabled" and not (opens and tool.mode == "cached")
        old = _rule(toolset, name)
        web = replace(old.web or WebSettings(), allowed_domains=tool.allowed_domains or None)
        if tool.allowed_domains:
            web = replace(web, blocked_domains=None)
        if not opens:
            web = replace(web, user_location=tool.location)
        elif tool.context_size == "low":
            web = replace(web, max_content_tokens=_SMALL_PAGE_TOKENS)
        elif web.max_content_tokens == _SMALL_PAGE_TOKENS:
            web = replace(web, max_content_tokens=None)
        enabled = wanted and not (opens and name in functions)
        rules.append(ToolRule(name, enabled, old.policy, None if web == WebSettings() else web))
        check_web(rules[-1], functions, next(iter(given), draft.at("tools")))
    draft.set(tools=[replace(toolset, rules=rules), *draft.tools_but(Toolset)])
    draft.hint("web_search", asked and {"mode": tool.mode, "context_size": tool.context_size})


def _toolset(spec: AgentSpec) -> Toolset:
    return next((tool for tool in spec.tools if isinstance(tool, Toolset)), Toolset(False))


def _functions(spec: AgentSpec) -> list[str]:
    return [tool.name for tool in spec.tools if isinstance(tool, ClientTool)]


def _rule(toolset: Toolset, name: str) -> ToolRule:
    usual = ToolRule(name, toolset.enabled and toolset.web, toolset.policy)
    return next((rule for rule in toolset.rules if rule.name == name), usual)


def _render(spec: AgentSpec, saved: bool) -> list[Json]:
    rule, hint = _rule(_toolset(spec), "web_search"), spec.echo.get("web_search", {})
    mode = hint.get("mode")
    if rule.enabled and rule.name not in _functions(spec):
        mode = None if mode == "disabled" else mode
    elif mode != "disabled":
        return []
    web, size = rule.web or WebSettings(), hint.get("context_size")
    return [WebSearch("web_search", web.allowed_domains, size, web.user_location, mode).shown()]


WEB_SEARCH = ToolKind(_read, _render)
