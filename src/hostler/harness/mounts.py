"""Tells the model what its session has been given, and again whenever that changes."""

from collections.abc import Sequence

from hostler.core import records as r
from hostler.core.context import SessionContext
from hostler.core.mounts import FileMount, MemoryMount, Mount, RepositoryMount

MOST_LISTED = 50
NOTHING = "[The session's resources have been removed.]"


class Mounts:
    def __init__(self) -> None:
        self._told = NOTHING
        self._checked: Sequence[Mount] | None = None
        self._new_turn = False

    def add(self, record: r.Record) -> None:
        if type(record) is r.Reminder and record.kind == "resources":
            self._told = record.text
        elif type(record) is r.Compacted:
            self._told, self._checked = NOTHING, None
        elif type(record) is r.TurnStarted:
            self._new_turn = True

    async def announce(self, context: SessionContext) -> bool:
        """Call it before asking the model. True if the log may have news for it now."""
        resources = context.session.resources
        if self._new_turn and any(isinstance(one, RepositoryMount) for one in resources):
            # Opening the sandbox clones them, so the model hears of a failure before it plans.
            await context.execute(":", 10)
            self._new_turn = False
            return True
        self._new_turn = False
        if resources is self._checked:
            return False
        self._checked, text = resources, _describe(resources)
        if text != self._told:
            context.append(r.Reminder(kind="resources", text=text))
        return text != self._told


def _describe(resources: Sequence[Mount]) -> str:
    listed = [one for one in resources if not isinstance(one, MemoryMount)]  # in the prompt
    if not listed:
        return NOTHING
    lines = [f"- {one.path}: {_what(one)}" for one in listed[-MOST_LISTED:]]
    if (more := len(listed) - MOST_LISTED) > 0:
        lines.insert(0, f"- {more} earlier ones, not listed here")
    return "\n".join(["[The session's resources are now these, with the newest last.]", *lines])


def _what(mount: FileMount | RepositoryMount) -> str:
    if isinstance(mount, FileMount):
        return "a read-only file"
    checkout = mount.branch or mount.commit
    return f"a git clone of {mount.url}" + (f" at {checkout}" if checkout else "")
