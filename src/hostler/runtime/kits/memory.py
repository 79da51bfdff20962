"""A session's memory stores, as folders."""

from collections.abc import Sequence
from contextlib import suppress

from hostler.core.errors import Unavailable
from hostler.core.mounts import MemoryMount, memory_mounts
from hostler.core.records import Input, Notice
from hostler.runtime.kits.base import Kit

MOST_LISTED = 20
GUIDE = (
    "# Memory\n"
    "These folders hold what you and others keep between sessions. Look there for what bears on "
    "the task before you start. In one that is writable, note what will help later: its files are "
    "saved as you go, and other sessions see them. Keep to text files of under 100 kB, one for "
    "each topic, and put no secrets in them."
)


class MemoryStores(Kit):
    async def start_turn(self) -> None:
        if not self.briefing:
            mounts = memory_mounts(self.thread.session.resources)
            self.briefing = "\n\n".join([GUIDE, *map(_describe, mounts)])
            await self._sync(thorough=True)  # a crash may have left edits that are not saved

    async def before_step(self, messages: Sequence[Input]) -> None:
        await self._sync()
        self._report()

    async def before_waiting(self) -> None:
        await self._sync()

    async def end_turn(self) -> None:
        await self._sync(thorough=True)
        self._report()

    async def _sync(self, *, thorough: bool = False) -> None:
        mirrors = self.runtime.resources.mirrors
        with suppress(Unavailable):  # the edits wait on disk, and the log waits for the database
            await mirrors.sync(self.tenant, self.thread.session, thorough=thorough)

    def _report(self) -> None:
        """To every thread at work, since any of them may have written the file."""
        mirrors, thread = self.runtime.resources.mirrors, self.thread
        at_work = (name for name, one in thread.journal.state.threads.items() if one.turn)
        if news := mirrors.spread_news(thread.session.id, at_work):
            thread.append(Notice(code="memory", message=describe_news(news)))
        if news := mirrors.take_news(thread.session.id, thread.id):
            self.tell(describe_news(news))


def describe_news(news: dict[str, str]) -> str:
    # A file's name can hold anything, and `repr` keeps it on its line and in UTF-8.
    lines = [f"- {path!r}: {text}" for path, text in sorted(news.items())[:MOST_LISTED]]
    if len(news) > MOST_LISTED:
        lines.append(f"- and {len(news) - MOST_LISTED:,} more")
    return "\n".join(["About the files in memory:", *lines])


def _describe(mount: MemoryMount) -> str:
    access = "read-only" if mount.read_only else "writable"
    lines = [f"## {mount.name}", f"{mount.path} ({access})", mount.description, mount.instructions]
    return "\n".join(filter(None, lines))
