"""Tools for working with other threads. Their effects are records, committed with the result."""

from collections.abc import Callable
from dataclasses import replace as replace_fields
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.core import threads
from hostler.core.content import Content, Text
from hostler.core.errors import Invalid
from hostler.core.extensions import PLAN, ThreadLimits
from hostler.core.records import Record, Role
from hostler.core.specs import AgentSpec, ModelChoice, SessionAgent
from hostler.core.teams import ADVISOR, Roster, Team
from hostler.runtime import children
from hostler.runtime.kits.base import Kit, Offer
from hostler.runtime.thread import MESSAGES
from hostler.tools.base import BadInput, ToolContext, ToolError, ToolOutput
from hostler.tools.define import parse, tool
from hostler.tools.history import retold

ADVISOR_READS = 100_000  # characters
_LEADING = (
    "You can delegate with send_to_agent. Threads share your files but not your conversation, so "
    "give each all that it needs. They work side by side, and each one's final answer reaches you "
    "as a message. To wait for them, call wait_for_agents or end your reply: do not poll."
)
_HELPING = "You work for another agent, which gets your final answer and none of your steps."
_ADVISING = (
    "You advise an agent in the middle of a task. You see its work so far, and have no tools. "
    "Say briefly what it should do next, and what it has missed or got wrong."
)


class Nothing(Struct):
    pass


class Sending(Struct):
    message: Annotated[str, Meta(min_length=1)]
    agent: Annotated[str, Meta(max_length=256, description="Starts a new thread of it.")] = ""
    thread: Annotated[str, Meta(description="An open thread's id, or 'parent'.")] = ""
    instructions: Annotated[
        str, Meta(max_length=100_000, description="The system prompt of an agent that you make up.")
    ] = ""


class Stopping(Struct):
    thread: str
    close: Annotated[bool, Meta(description="Also close it, until it is resumed.")] = False


class Waiting(Struct):
    threads: Annotated[list[str], Meta(max_length=100, description="By default, all yours.")] = []


class Resuming(Struct):
    thread: Annotated[str, Meta(description="Its id.")]


class Asking(Struct):
    question: str = ""


class Teamwork(Kit):
    _made_for: AgentSpec | None = None

    async def start_turn(self) -> None:
        spec, birth = self.thread.session.agent.spec, self.thread.state.birth
        if spec is self._made_for or (birth and birth.is_consultant):
            return
        team, tools, notes = spec.team or Team(), [], []
        if spec.extensions.harness == PLAN:  # its plan is how it delegates
            team = replace(team, subagents=None)
        if birth:
            notes.append(_HELPING)
        if team.subagents:
            notes += [_LEADING, self._roster_text(team.subagents)]
            wait = replace_fields(tool(Waiting)(self.wait_for_agents), is_held=self._must_wait)
            tools += [tool(Stopping)(self.stop_agent), wait, tool(Resuming)(self.resume_agent)]
        # An agent that was given no tools may be unable to take any.
        if team.subagents or (birth and spec.tools):
            tools += [tool(Nothing)(self.list_agents), tool(Sending)(self.send_to_agent)]
        if team.advisor and not birth:
            tools.append(tool(Asking)(self.advisor))
        self.offers = [Offer(replace_fields(each, in_log_only=True)) for each in tools]
        self.briefing, self._made_for = "\n\n".join(notes), spec

    async def list_agents(self, context: ToolContext, _: Nothing) -> str:
        """The agents that you can start, and the threads that you can write to."""
        lines = [
            f"- {name} ({threads.name_of(self._tree, name) or 'the main agent'}): {relation}, "
            + ("at work" if self._tree[name].busy else "idle")
            for name, relation in self._relatives().items()
        ]
        roster = self._roster_text(self._roster) if self._roster else ""
        return "\n".join([roster, "Open threads:", *(lines or ["none"])]).strip()

    async def send_to_agent(self, context: ToolContext, arguments: Sending) -> ToolOutput:
        """Give a new thread a task (`agent`), or write to an open one (`thread`).

        It returns at once, and the answer comes later as a message.
        """
        content: list[Content] = [Text(arguments.message)]
        if bool(arguments.agent) == bool(arguments.thread):
            raise BadInput("Give either `agent` or `thread`.")
        if arguments.agent:
            agent, role = self._agent(arguments.agent, arguments.instructions)
            name = self._open(context, agent, content, role)
            return _about(f"Started the thread {name}.", name)
        name = self._relative(arguments.thread)
        context.append(threads.message(self._tree, name, content))
        return _about("Sent.", name)

    async def stop_agent(self, context: ToolContext, arguments: Stopping) -> ToolOutput:
        """Stop the work of a thread that you started."""
        name = self._child(arguments.thread, "stop")
        context.append(threads.order(name, "close" if arguments.close else "stop"))
        return _about("Stopped.", name)

    async def wait_for_agents(self, context: ToolContext, arguments: Waiting) -> ToolOutput:
        """Wait until threads that you started are idle, or until any answer or message comes.

        Those follow this call's result.
        """
        names = self._awaited(arguments)
        lines = [f"{name}: {'at work' if self._tree[name].busy else 'idle'}" for name in names]
        return _about("\n".join(lines) or "You have no open threads.", *names)

    async def resume_agent(self, context: ToolContext, arguments: Resuming) -> ToolOutput:
        """Open a closed thread of yours again, with all that it remembers. Then write to it."""
        thread, name = self.thread, arguments.thread.removeprefix("sthr_")
        if (state := threads.children(self._tree, thread.id).get(name)) and not state.closing:
            return _about("It is open already.", name)
        find = partial(children.find, session_id=thread.session.id, thread=name)
        child = await thread.journal.read(find) if name.isalnum() else None
        opened = child.opened if child else None
        if not (opened and opened.thread == thread.id and opened.role in ("agent", "inline")):
            raise BadInput("Give the id of a thread that you started.")
        await self.context.until_closed(name)
        await thread.journal.sync()
        child = await thread.journal.read(find)
        if not (child and (closed := child.closed)) or closed.by_user:
            raise ToolError("The user closed this thread for good. Start a new one.")
        self._admit(context, partial(threads.resuming, self._tree, opened=opened, closed=closed))
        return _about("Resumed.", name)

    def _must_wait(self, given: dict[str, Any]) -> bool:
        """Whatever wakes a resting thread ends the wait, so it needs no way out of its own."""
        try:
            names = self._awaited(parse(given, Waiting))
        except ToolError:
            return False  # the call itself will report it
        return any(self._tree[name].busy for name in names) and not self.thread.queued(MESSAGES)

    def _awaited(self, arguments: Waiting) -> list[str]:
        named = dict.fromkeys(self._child(name, "wait for") for name in arguments.threads)
        return list(named) or [name for name, how in self._relatives().items() if how == "yours"]

    async def advisor(self, context: ToolContext, arguments: Asking) -> str:
        """Ask a stronger model for advice. It sees your work so far.

        Use it before you commit to an approach, when stuck, and before you call hard work done.
        """
        spec = self.thread.session.agent.spec
        assert spec.team and spec.team.advisor
        work = await retold(context, ADVISOR_READS)
        asked = f"The agent's instructions:\n{spec.system or '(none)'}\n\nIts work:\n{work}"
        content: list[Content] = [
            Text(f"{asked}\n\n{arguments.question or 'What is your advice?'}")
        ]
        own = AgentSpec(name=ADVISOR, model=ModelChoice(spec.team.advisor), system=_ADVISING)
        self._open(context, SessionAgent(ADVISOR, None, own), content, "advisor")
        return "The advice follows."

    @property
    def _tree(self) -> threads.Tree:
        return self.thread.journal.state.threads

    @property
    def _roster(self) -> Roster | None:
        team = self.thread.session.agent.spec.team
        return team.subagents if team else None

    def _roster_text(self, roster: Roster) -> str:
        lines = [
            f"- {name}: {agent.spec.description or 'no description'}"
            for name, agent in threads.roster(self.thread.session.agent, roster).items()
        ]
        if roster.inline:
            lines.append("- any other name, with `instructions`: it has your model and tools")
        return "\n".join(["Agents that you can start:", *lines])

    def _relatives(self) -> dict[str, str]:
        found = dict.fromkeys(threads.children(self._tree, self.thread.id), "yours")
        if birth := self.thread.state.birth:
            found |= dict.fromkeys(threads.children(self._tree, birth.parent), "beside you")
            found[birth.parent] = "your parent"
            del found[self.thread.id]
        births = {name: self._tree[name].birth for name in found}
        return {n: found[n] for n, birth in births.items() if not (birth and birth.is_consultant)}

    def _relative(self, name: str) -> str:
        """By its id, or by its agent's name if that is enough."""
        relatives, birth = self._relatives(), self.thread.state.birth
        name = birth.parent if birth and name == "parent" else name.removeprefix("sthr_")
        found = [each for each in relatives if name in (each, threads.name_of(self._tree, each))]
        if len(found) != 1:
            raise BadInput(f"Name one of the open threads: {', '.join(relatives) or 'none'}.")
        return found[0]

    def _child(self, name: str, verb: str) -> str:
        if self._relatives()[name := self._relative(name)] != "yours":
            raise ToolError(f"You can {verb} only a thread that you started.")
        return name

    def _agent(self, name: str, instructions: str) -> tuple[SessionAgent, Role]:
        own, roster = self.thread.session.agent, self._roster or Roster()
        known = threads.roster(own, roster)
        if name in known and not instructions:
            return known[name], "agent"
        if not (roster.inline and instructions):
            others = " For any other, give `instructions`." if roster.inline else ""
            names = ", ".join(known) or "none"
            raise BadInput(f"You can start these agents, as they are: {names}.{others}")
        helper = threads.as_helper(own)
        spec = replace(helper.spec, name=name, description=None, system=instructions)
        return replace(helper, version=None, spec=spec), "inline"

    def _open(
        self, context: ToolContext, agent: SessionAgent, content: list[Content], role: Role
    ) -> str:
        if (team := self.thread.root.agent.spec.team) and not team.client_tools:
            agent = threads.without_client_tools(agent)
        opening = partial(threads.opening, self._tree, self.thread.id)
        return self._admit(context, lambda limits: opening(limits, agent, content, role))

    def _admit(self, context: ToolContext, make: Callable[[ThreadLimits], list[Record]]) -> str:
        try:
            records = make(threads.limits_of(self.thread.root.agent.spec))
        except Invalid as error:
            raise ToolError(error.message) from None
        for record in records:
            context.append(record)
        return records[0].id


def _about(text: str, *names: str) -> ToolOutput:
    return ToolOutput([Text(text)], threads=list(names))
