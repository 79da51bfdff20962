"""The tools of an agent's MCP servers, and the search that finds them and deferred tools."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from hostler.core.context import TurnFailed
from hostler.core.conversation import ToolDefinition
from hostler.core.mcp import McpServer
from hostler.core.records import ErrorRaised, Failure, Input, KitNoted, Notice
from hostler.core.specs import McpToolset, ToolRule
from hostler.core.tool_search import SearchSettings, search_settings
from hostler.harness.sizes import tokens_of
from hostler.harness.window import ASSUMED_WINDOW
from hostler.runtime.kits.base import Kit, Offer
from hostler.runtime.mcp_links import CALL_SECONDS, Link, McpLinks, advice
from hostler.tools.base import Tool, ToolContext, ToolError, ToolOutput
from hostler.tools.mcp.failures import McpFailure, McpRefusal
from hostler.tools.mcp.listing import Listed, Listing, model_name
from hostler.tools.mcp.results import to_output
from hostler.tools.mcp.search import invoke_tool, search_tool

MOST_FOUND = 48
MOST_DECLARED = 96  # OpenAI takes 128 tools in all
_MAYBE_DONE = "The call may have had effects. Check before you repeat it."


class Mcp(Kit):
    _basis: object = None  # what `_all` was made from
    _all: Sequence[Offer] = ()
    _hidden: dict[str, int] = {}  # their sizes, by name
    _searchers: Sequence[Offer] = ()
    _room = 0  # for the hidden tools that are found
    _found: list[str] = []  # the latest first
    _declared: set[str] | None = None
    _news: Sequence[str] = ()

    async def start_turn(self) -> None:
        self._found = self.thread.state.kits.get("mcp", [])
        turn = self.thread.state.turn
        self.runtime.lazy.get(McpLinks).prune(self.thread.root)
        await self._refresh([link for link in self._links() if link.turn != turn])
        for link in self._links():
            if link.server.required and link.failure:
                self._news, failure = (), _failure(link.server, link.failure)
                raise TurnFailed(failure.kind, failure.message)

    async def before_step(self, messages: Sequence[Input]) -> None:
        due = [link for link in self._links() if link.changed or link.turn is None]
        await self._refresh(due)
        if self._news:
            self.tell("\n".join([*self._news, "Those tools are not available in this turn."]))
            self._news = ()

    def _links(self) -> list[Link]:
        return [self._link(server) for server in self.thread.session.agent.spec.mcp_servers]

    def _link(self, server: McpServer) -> Link:
        return self.runtime.lazy.get(McpLinks).get(self.tenant, self.thread.session, server)

    async def _refresh(self, links: list[Link]) -> None:
        if links:
            await asyncio.gather(*map(self._refresh_one, links))
        facts, spec = await self.context.model_facts(), self.thread.session.agent.spec
        window = (facts and facts.context_window) or ASSUMED_WINDOW
        listed = [(link.server, link.listing) for link in self._links() if link.listing]
        basis = (spec, window, [(one.tools, one.instructions) for _, one in listed])
        if basis != self._basis:
            self._arrange(listed, search_settings(spec), window)
        self._basis = basis  # even an equal one, so that the next steps compare by identity
        self._declare()

    async def _refresh_one(self, link: Link) -> None:
        known = link.listing.warnings if link.listing else []
        await link.refresh(self.context.checkpoints.sandbox, lazy=True)
        link.turn = self.thread.state.turn
        if link.failure:
            self._report(link.server, link.failure)
            self._news = [*self._news, advice(link.server, link.failure)]
        elif link.listing and (warnings := link.listing.warnings) not in ([], known):
            text = f"The MCP server {link.server.name}: {' '.join(warnings[:20])}"
            self.thread.append(Notice(code="mcp_tools_left_out", message=text))

    def _report(self, server: McpServer, failure: McpFailure) -> None:
        self.thread.append(ErrorRaised(failure=_failure(server, failure), will_retry=True))

    def _arrange(
        self, listed: list[tuple[McpServer, Listing]], settings: SearchSettings, window: int
    ) -> None:
        tools = self.thread.session.agent.spec.tools
        toolsets = {one.server: one for one in tools if isinstance(one, McpToolset)}
        self._all = [
            offer
            for server, listing in listed
            for offer in self._offers_of(server, listing, toolsets[server.name])
        ]
        self.briefing = "\n\n".join(
            f"The MCP server {server.name} says this of its tools:\n{listing.instructions}"
            for server, listing in listed
            if listing.instructions
        )
        sizes = {one.tool.definition.name: tokens_of(one.tool.definition) for one in self._all}
        budget = int(window * settings.auto_threshold)
        too_many = sum(sizes.values()) > budget or len(sizes) > MOST_DECLARED
        hidden = []
        if settings.mode == "on" or (settings.mode == "auto" and too_many):
            hidden = [one.tool for one in self._all if not _is_named(one.tool, settings)]
        invoke = [Offer(invoke_tool([one.tool for one in self._all]))] if settings.fixed else []
        for function in self.thread.session.agent.spec.deferred_tools:
            definition = ToolDefinition(function.name, function.description, function.schema)
            self._all = [*self._all, Offer(tool := Tool(definition, _by_client))]
            sizes[function.name] = tokens_of(definition)
            if not (settings.mode == "off" or settings.fixed or _is_named(tool, settings)):
                hidden.append(tool)
        self._hidden = {one.definition.name: sizes.pop(one.definition.name) for one in hidden}
        self._searchers, self._declared = [], None
        if hidden:
            search = search_tool(hidden, settings.limit, None if settings.fixed else self._load)
            self._searchers = [Offer(search), *invoke]
            spent = sum(sizes.values()) + tokens_of(search.definition)
            self._room = -1 if settings.fixed else max(budget - spent, 0)

    def _offers_of(self, server: McpServer, listing: Listing, toolset: McpToolset) -> list[Offer]:
        rules, usual = {rule.name: rule for rule in toolset.rules}, toolset
        chosen: list[tuple[Listed, ToolRule | McpToolset]] = [
            (one, rules.get(name, usual)) for name, one in sorted(listing.tools.items())
        ]
        return [Offer(self._tool(server, one), rule.policy) for one, rule in chosen if rule.enabled]

    def _tool(self, server: McpServer, listed: Listed) -> Tool:
        """Never `read_only`: a server's word for that is no reason to run a call twice."""
        name = model_name(server.name, listed.name)
        definition = ToolDefinition(name, listed.description, listed.schema)
        run = partial(self._call, server, listed.name)
        return Tool(definition, run, mcp=(server.name, listed.name))

    def _declare(self) -> None:
        declared = set(self._fitting())
        if declared != self._declared:
            self._declared, hidden = declared, self._hidden.keys() - declared
            self.offers = [
                *self._searchers,
                *(
                    one._replace(declared=one.tool.definition.name not in hidden)
                    for one in self._all
                ),
            ]

    def _fitting(self) -> list[str]:
        """The latest finds, while there is room. The very latest is declared whatever its size."""
        fitting: list[str] = []
        room = self._room
        for name in filter(self._hidden.__contains__, self._found if room >= 0 else ()):
            if self._hidden[name] <= room or not fitting:
                fitting.append(name)
                room -= self._hidden[name]
        return fitting

    def _load(self, context: ToolContext, names: list[str]) -> list[str]:
        self._found = list(dict.fromkeys([*names, *self._found]))[:MOST_FOUND]
        context.append(KitNoted(kit="mcp", value=self._found))
        return self._fitting()

    async def _call(
        self, server: McpServer, tool: str, context: ToolContext, arguments: dict[str, Any]
    ) -> ToolOutput:
        try:
            result = await self._link(server).call(tool, arguments, context.sandbox)
        except McpRefusal as refusal:
            raise ToolError(f"The MCP server {server.name} answered: {refusal}") from None
        except TimeoutError:
            seconds = server.call_seconds or CALL_SECONDS
            text = f"No answer came in {seconds:g} s, so it was cancelled. {_MAYBE_DONE}"
            raise ToolError(text, "timeout") from None
        except McpFailure as failure:
            self._report(server, failure)
            if failure.unsent or failure.is_authentication:
                text = f"{advice(server, failure)} The call was not run."
                raise ToolError(text, "unavailable") from None
            raise ToolError(f"{advice(server, failure)} {_MAYBE_DONE}", "unknown_outcome") from None
        return await to_output(result)


def _failure(server: McpServer, failure: McpFailure) -> Failure:
    return Failure(
        "mcp_authentication" if failure.is_authentication else "mcp_connection",
        advice(server, failure),
        {"mcp_server": server.name},
    )


async def _by_client(context: ToolContext, arguments: dict[str, Any]) -> ToolOutput:
    """The toolbox takes only the definition of a deferred tool, and sends its calls out."""
    raise ToolError("The client runs this tool.", "internal")


def _is_named(tool: Tool, settings: SearchSettings) -> bool:
    """By the model's name for it, the server's, or the name of the server."""
    return any(name in settings.always_load for name in (tool.definition.name, *(tool.mcp or ())))
