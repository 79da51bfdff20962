"""Tools for working with other threads. Their effects are records, committed with the result."""

from dataclasses import replace as replace_fields
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.core import threads
from hostler.core.content import Content, Text
from hostler.core.errors import Invalid
from hostler.core.extensions import PLAN
from hostler.core.records import Role
from hostler.core.specs import AgentSpec, ModelChoice, SessionAgent
from hostler.core.teams import ADVISOR, Roster, Team
from hostler.runtime.kits.base import Kit, Offer
from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import tool
from hostler.tools.history import retold

ADVISOR_READS = 100_000  # characters
_LEADING = (
    "You can delegate with send_to_agent. Threads share your files but not your conversation, so "
    "give each all that it needs. They work side by side, and each one's final answer reaches you "
    "as a message. To wait for them, end your reply: do not poll."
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
    close: Annotated[bool, Meta(description="Also forget its conversation.")] = False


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
            tools.append(tool(Stopping)(self.stop_agent))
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

    async def send_to_agent(self, context: ToolContext, arguments: Sending) -> str:
        """Give a new thread a task (`agent`), or write to an open one (`thread`).

        It returns at once, and the answer comes later as a message.
        """
        content: list[Content] = [Text(arguments.message)]
        if bool(arguments.agent) == bool(arguments.thread):
            raise BadInput("Give either `agent` or `thread`.")
        if arguments.agent:
            agent, role = self._agent(arguments.agent, arguments.instructions)
            return f"Started the thread {self._open(context, agent, content, role)}."
        context.append(threads.message(self._tree, self._relative(arguments.thread), content))
        return "Sent."

    async def stop_agent(self, context: ToolContext, arguments: Stopping) -> str:
        """Stop the work of a thread that you started."""
        if self._relatives()[name := self._relative(arguments.thread)] != "yours":
            raise ToolError("You can stop only a thread that you started.")
        context.append(threads.order(name, "close" if arguments.close else "stop"))
        return "Stopped."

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
        limits = self.thread.root.agent.spec.extensions.threads
        try:
            records = threads.opening(self._tree, self.thread.id, limits, agent, content, role)
        except Invalid as error:
            raise ToolError(error.message) from None
        for record in records:
            context.append(record)
        return records[0].id
