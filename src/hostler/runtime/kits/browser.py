"""A browser in the sandbox."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from hostler.core.browser import BrowserSettings
from hostler.core.injections import Swap
from hostler.runtime.kits.base import Kit, Offer
from hostler.runtime.toolbox import Toolbox
from hostler.sandbox.base import Sandbox
from hostler.tools.base import ToolContext
from hostler.tools.browser import needs
from hostler.tools.browser.link import Link
from hostler.tools.browser.tools import browser_tools

if TYPE_CHECKING:
    from hostler.core.specs import AgentSpec
    from hostler.runtime.services import Runtime
    from hostler.tools.browser.remote import Remote

IDLE_SECONDS = 900
_ABSENT = f"You have no browser. If a task needs one, tell the user this: {needs.NO_PLAYWRIGHT}"


class _Running(NamedTuple):
    """With what it was started from. New variables can mean a new authority to trust."""

    link: Link
    origin: tuple[Sandbox, Mapping[str, str], BrowserSettings]


class Browsers:
    """Those that run, by session and thread. They outlast kits."""

    def __init__(self, runtime: "Runtime") -> None:
        self.running: dict[tuple[str, str], _Running] = {}

    def add(self, key: tuple[str, str], running: _Running) -> None:
        def forget(_: object) -> None:
            if self.running.get(key) is running:
                del self.running[key]

        self.running[key] = running
        running.link.running.add_done_callback(forget)

    async def close(self) -> None:
        await asyncio.gather(*(each.link.close() for each in self.running.values()))


class Browser(Kit):
    _agent: "AgentSpec | None" = None

    @property
    def _browsers(self) -> Browsers:
        return self.runtime.lazy.get(Browsers)

    @property
    def _key(self) -> tuple[str, str]:
        return self.thread.session.id, self.thread.id

    async def start_turn(self) -> None:
        if (agent := self.thread.session.agent.spec) is not self._agent:
            self._agent, self._settings = agent, agent.extensions.browser or BrowserSettings()
            policy = Toolbox(agent, has_sandbox=True).strictest
            tools, usable = browser_tools(self._open, self._settings), needs.playwright_folder()
            self.offers = [Offer(tool, policy, declared=bool(usable)) for tool in tools]
            self.briefing = "" if usable else _ABSENT

    async def end_turn(self) -> None:
        """A team's idle browsers would soon fill the sandbox's memory."""
        if self.thread.state.birth and (running := self._browsers.running.get(self._key)):
            running.link.close_after(0)

    async def _open(self, context: ToolContext) -> Link:
        sandbox, settings = await context.sandbox(), self._settings
        origin = (sandbox, sandbox.variables, settings)
        if running := self._browsers.running.get(self._key):
            if running.origin == origin and not running.link.running.cancelling():
                return running.link
            await running.link.close()
        remote = await self._connect(context, settings.cdp_url) if settings.cdp_url else None
        idle_seconds = min(IDLE_SECONDS, context.settings.sandbox_idle_seconds)
        link = Link(sandbox, self.thread.id, settings, remote, idle_seconds)
        self._browsers.add(self._key, _Running(link, origin))
        return link

    async def _connect(self, context: ToolContext, url: str) -> "Remote":
        from hostler.tools.browser.remote import connect

        credentials, session = self.runtime.credentials, context.session
        injections = await credentials.injections(self.tenant, session)
        swaps = {each.placeholder: each for each in injections if isinstance(each, Swap)}
        variables = await credentials.variables(self.tenant, session)
        named = {name: swaps[stand_in] for name, stand_in in variables.items() if stand_in in swaps}
        assert session.environment
        return await connect(url, named, await context.grants(), session.environment.network)
