"""Threads that work for others. Appending the records made here is all that it takes."""

from collections.abc import Iterator, Mapping

from msgspec import UNSET
from msgspec.structs import replace

from hostler.core import records as r
from hostler.core.content import Content
from hostler.core.errors import Invalid
from hostler.core.extensions import PLAN, ThreadLimits, Verify
from hostler.core.specs import AgentSpec, ClientTool, SessionAgent
from hostler.core.state import ThreadState
from hostler.core.teams import Roster

Tree = Mapping[str, ThreadState]


def above(tree: Tree, thread_id: str) -> Iterator[str]:
    """Nearest first."""
    while (thread := tree.get(thread_id)) and thread.birth:
        yield (thread_id := thread.birth.parent)


def children(tree: Tree, parent: str) -> dict[str, ThreadState]:
    return {name: one for name, one in tree.items() if one.birth and one.birth.parent == parent}


def busy_below(tree: Tree, thread_id: str) -> bool:
    return len(tree) > 1 and any(
        thread.busy and thread_id in above(tree, name) for name, thread in tree.items()
    )


def name_of(tree: Tree, thread_id: str) -> str | None:
    return thread.birth.name if (thread := tree.get(thread_id)) and thread.birth else None


def as_helper(agent: SessionAgent) -> SessionAgent:
    """A copy of an agent for part of its own work, which its final checks do not describe."""
    extensions = replace(
        agent.spec.extensions, verify=Verify(), output_schema=None, harness=None, plan=None
    )
    return replace(agent, spec=replace(agent.spec, extensions=extensions))


def limits_of(spec: AgentSpec) -> ThreadLimits:
    limits, at_once = spec.extensions.threads, spec.team and spec.team.at_once
    return replace(limits, at_once=at_once) if at_once else limits


def without_client_tools(agent: SessionAgent) -> SessionAgent:
    tools = [tool for tool in agent.spec.tools if not isinstance(tool, ClientTool)]
    return replace(agent, spec=replace(agent.spec, tools=list(tools)))


def with_current_tools(agent: SessionAgent, main: SessionAgent) -> SessionAgent:
    """A copy of the main agent must not keep a tool or a policy that the user has taken away."""
    if agent.id != main.id:
        return agent
    tools, servers = main.spec.tools, main.spec.mcp_servers
    agent = replace(agent, spec=replace(agent.spec, tools=tools, mcp_servers=servers))
    return (
        without_client_tools(agent) if (team := main.spec.team) and not team.client_tools else agent
    )


def roster(agent: SessionAgent, of: Roster) -> dict[str, SessionAgent]:
    """By names that a model can tell apart."""
    named: dict[str, SessionAgent] = {}
    for member in map(agent.member, of.members):
        name = member.spec.name or "self"
        named[f"{name} ({member.id})" if name in named else name] = (
            as_helper(member) if member is agent else member
        )
    return named


def opening(
    tree: Tree,
    parent: str,
    limits: ThreadLimits,
    agent: SessionAgent,
    content: list[Content],
    role: r.Role = "agent",
) -> list[r.Record]:
    """The first record's id is the new thread's."""
    if role not in ("agent", "inline") or len([*above(tree, parent)]) + 1 >= limits.depth:
        agent = replace(agent, spec=replace(agent.spec, team=None), roster=[])
    if agent.spec.extensions.harness == PLAN:  # its steps would get round the limit on depth
        extensions = replace(agent.spec.extensions, harness=None, plan=None)
        agent = replace(agent, spec=replace(agent.spec, extensions=extensions))
    opened = r.ThreadOpened(agent=agent, role=role, quiet=True if role == "grader" else UNSET)
    brief = r.MessageSent(to=opened.id, to_name=agent.spec.name, content=content)
    if role in ("advisor", "grader"):
        brief.quiet = True
        return [opened, brief]
    return [opened, brief, *_make_room(tree, limits)]


def resuming(
    tree: Tree, limits: ThreadLimits, opened: r.ThreadOpened, closed: r.ThreadClosed
) -> list[r.Record]:
    resumed = r.ThreadResumed(agent=opened.agent, role=opened.role, closed=closed)
    return [resumed, *_make_room(tree, limits)]


def _make_room(tree: Tree, limits: ThreadLimits) -> list[r.Record]:
    """At the limit, the oldest idle thread is closed."""
    workers = {
        name: one
        for name, one in tree.items()
        if one.birth and not (one.birth.is_consultant or one.closing)
    }
    if len(workers) < limits.at_once:
        return []
    idle = [name for name, one in workers.items() if not (one.busy or one.jobs)]
    if not idle or len(workers) - len(idle) >= limits.at_once:
        raise Invalid(f"{limits.at_once} threads are at work, which is the limit. Wait for one.")
    return [order(idle[0], "close")]


def message(tree: Tree, to: str, content: list[Content]) -> r.MessageSent:
    return r.MessageSent(to=to, to_name=name_of(tree, to), content=content)


def order(to: str, kind: r.MailKind) -> r.MessageSent:
    """To stop or close a thread and those below it. It does not report."""
    return r.MessageSent(to=to, kind=kind, quiet=True)


def arrival(tree: Tree, sent: r.MessageSent) -> r.Input:
    """What mail is to the thread that gets it."""
    if sent.kind == "stop":
        return r.Interrupt(thread=sent.to, sent_id=sent.id, quiet=True)
    if sent.kind == "close":
        return r.ThreadClosed(thread=sent.to)
    return r.MessageReceived(
        thread=sent.to,
        sent_id=sent.id,
        sender=sent.thread,
        sender_name=sent.from_name,
        from_parent=sent.thread == next(above(tree, sent.to), None),
        content=sent.content,
        reason=sent.reason,
        quiet=True if sent.kind == "report" and sent.quiet else UNSET,
    )
