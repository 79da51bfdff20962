"""The skills of an agent and of its workspace."""

import asyncio
import posixpath
import zlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hostler.core.content import text_of
from hostler.core.errors import HostlerError, NotFound
from hostler.core.mounts import RepositoryMount
from hostler.core.records import ErrorRaised, Failure, Input, KitNoted, Notice, UserMessage
from hostler.core.skill_files import File
from hostler.core.skill_text import SKILL_FILE, SkillText
from hostler.core.skills import Mounting, mounting
from hostler.core.specs import ClientTool
from hostler.harness.window import ASSUMED_WINDOW
from hostler.runtime import skills as stored
from hostler.runtime.kits.base import Kit, Offer, tasks_in
from hostler.runtime.thread import Thread
from hostler.runtime.toolbox import Toolbox
from hostler.sandbox.base import INLINE_SKILLS, Sandbox
from hostler.sandbox.scripts import ScriptFailed
from hostler.store.skills import instructions
from hostler.store.sql import Tx
from hostler.tools.mcp.ranking import Ranking
from hostler.tools.skills import listing, placing, tools
from hostler.tools.skills.finding import Search
from hostler.tools.skills.library import Skill
from hostler.tools.skills.triggers import triggered

if TYPE_CHECKING:
    from hostler.runtime.context import Context
    from hostler.runtime.services import Runtime

# Shares of the window, for the skills that a message calls for and those shown after compaction.
MOST_TRIGGERED = 0.2
MOST_RESTORED = 0.1
MOST_REMEMBERED = 20  # loaded skills, and warnings
MOST_FOUND = 8


class Notes(Struct, omit_defaults=True):
    """`loaded` has each skill's fingerprint and about where in the log it is, the latest last."""

    loaded: dict[str, tuple[int, int]] = {}
    compactions: int = 0
    warned: list[int] = []


class Skills(Kit):
    def __init__(self, runtime: "Runtime", thread: Thread, context: "Context") -> None:
        super().__init__(runtime, thread, context)
        self.skills: dict[str, Skill] = {}
        self._blobs = runtime.blobs.of(self.tenant)
        self._installed: list[Skill] = []
        self._missing: list[str] = []
        self._root: str | None = None
        self._found: list[Skill] = []
        self._faults: list[str] = []
        self._parsed: dict[tuple[bytes, str], SkillText] = {}
        self._aside: set[str] = set()
        self._contested: set[str] = set()
        self._stale = True
        self._warnings: list[str] = []
        self._mounting, self._window, self._reads = Mounting(), ASSUMED_WINDOW, False
        self._notes = Notes()
        self._placed_in: Sandbox | None = None
        self._restored_at: tuple[str | None, int] | None = None

    async def start_turn(self) -> None:
        self._notes = msgspec.convert(self.thread.state.kits.get("skills", {}), Notes)
        self._placed_in, self._stale = None, True
        if self.thread.session.agent.spec.skills or self._installed:
            self._installed, self._missing = await self.thread.journal.read(self._resolve)
            if self.thread.state.birth:
                team = partial(stored.in_several_versions, agent=self.thread.root.agent)
                self._contested = await self.thread.journal.read(team)
            self._root = self._root and ""  # look again, since a new name may be taken
            if self._place not in (checkpoints := self.context.checkpoints).furnishers:
                checkpoints.furnishers += (self._place,)
        await self._refresh()

    async def before_step(self, messages: Sequence[Input]) -> None:
        if self._stale or self._root != self.thread.journal.state.files.root:
            await self._refresh()
        if not (self.skills or self._warnings):
            return
        skills, called = list(self.skills.values()), []
        for task in tasks_in(messages):
            found = await asyncio.to_thread(triggered, skills, text_of(task.content))
            by_user = isinstance(task, UserMessage)
            called += [skill for skill in found if by_user or not skill.header.unlisted]
        self._warn()
        self._restore()
        self._show(called, MOST_TRIGGERED, "[The user's message calls for these skills.]")
        self._save_notes()

    async def end_turn(self) -> None:
        self._placed_in = None
        self._save_notes()

    async def files_of(self, skill: Skill) -> dict[str, File]:
        return await placing.files_of(self._blobs, skill.version) if skill.version else {}

    async def search(self, query: str) -> list[str]:
        skills = [skill for skill in self.skills.values() if not skill.header.unlisted]
        texts = [(skill.name, skill.header.description) for skill in skills]
        found = await asyncio.to_thread(lambda: Ranking(texts).search(query, MOST_FOUND))
        longest = self._mounting.skill_description_max_chars
        return [listing.entry(skills[at], longest, self._reads) for at in found]

    def note_loaded(self, skill: Skill) -> None:
        loaded = self._notes.loaded
        loaded.pop(skill.name, None)
        loaded[skill.name] = (skill.fingerprint, self.context.seq + 1)
        if len(loaded) > MOST_REMEMBERED:
            del loaded[next(iter(loaded))]

    def _resolve(self, tx: Tx) -> tuple[list[Skill], list[str]]:
        known = {skill.version.id: skill for skill in self._installed if skill.version}
        found, missing = [], []
        for choice in self.thread.session.agent.spec.skills:
            try:
                version = stored.resolve(tx, choice)
            except NotFound as error:
                missing.append(f"The skill {choice.skill_id} is not available. {error}")
            else:
                skill = known.get(version.id)
                found.append(
                    skill or Skill(version.header, instructions(tx, version), None, version)
                )
        return found, missing

    async def _refresh(self) -> None:
        session, root = self.thread.session, self.thread.journal.state.files.root
        if root != self._root:
            await self._blobs.in_thread(self._look, root)
            self._root = root
        self.skills, self._warnings = {}, [*self._missing, *self._faults]
        if self._installed or self._found:
            spec, facts = session.agent.spec, await self.context.model_facts()
            has = Toolbox(spec, bool(session.environment)).server_tools
            self._reads = "read" in has or "bash" in has
            self._window = (facts and facts.context_window) or ASSUMED_WINDOW
            self._mounting = mounting(spec.extensions, spec.metadata)
            # An agent that may not read the workspace gets nothing from it.
            for skill in [*map(self._located, self._installed), *self._found * self._reads]:
                if self.skills.setdefault(skill.name, skill) is not skill:
                    self._warnings.append(
                        f"The agent already has a skill named {skill.name}, so another "
                        f"({skill.path or 'installed'}) is not loaded."
                    )
        self._present()
        self._stale = False

    def _look(self, root: str | None) -> None:
        resources, environment = self.thread.session.resources, self.thread.session.environment
        setup = environment and environment.setup
        more = (INLINE_SKILLS, *setup.skill_folders) if setup else ()
        search = Search(self._blobs.index, root, self._parsed)
        try:
            search.run((one.path for one in resources if isinstance(one, RepositoryMount)), more)
            self._aside |= {one.name for one in self._installed if search.is_taken(one.name)}
        except HostlerError as error:  # which is no reason to fail the turn
            search.faults.append(f"The workspace could not be searched for skills. {error}")
        self._found = list(search.skills.values())
        self._faults, self._parsed = search.faults, search.read

    def _located(self, skill: Skill) -> Skill:
        if not self._reads:
            return skill
        folder = placing.ASIDE if skill.name in self._aside else placing.USUAL
        if self.thread.session.self_hosted:  # in the working directory, wherever that is
            folder = posixpath.basename(folder)
        if skill.version and skill.name in self._contested:
            folder = f"{placing.ASIDE}/{skill.version.id}"
        return replace(skill, path=f"{folder}/{skill.name}/{SKILL_FILE}")

    def _present(self) -> None:
        spec = self.thread.session.agent.spec
        taken = {tool.name for tool in spec.tools if isinstance(tool, ClientTool)}
        load, search = (f"hostler_{it}" if it in taken else it for it in ("skill", "skill_search"))
        skills = list(self.skills.values())
        shown = listing.listing(skills, self._mounting, self._window, self._reads, (load, search))
        if shown.too_long:
            names = ", ".join(shown.too_long[:20])
            self._warnings.append(f"These skills do not fit in the prompt, so are listed: {names}.")
        advice = ["If a task needs one, tell the user this."] if self._missing else []
        self.briefing = "\n".join(filter(None, [shown.text, *self._missing, *advice]))
        wanted = {load: tools.loader} if shown.loads else {}
        wanted |= {search: tools.searcher} if shown.searches else {}
        if [*wanted] != [offer.tool.definition.name for offer in self.offers]:
            self.offers = [Offer(make(self, name)) for name, make in wanted.items()]

    async def _place(self, sandbox: Sandbox) -> None:
        if self._placed_in is sandbox:
            return
        async with placing.lock_of(self.thread.session.id):
            if self._placed_in is not sandbox:
                await self._place_all(sandbox)
                self._placed_in = sandbox

    async def _place_all(self, sandbox: Sandbox) -> None:
        wanted = [
            (posixpath.dirname(skill.path), skill.version)
            for skill in self.skills.values()
            if skill.path and skill.version
        ]
        try:
            places = await placing.survey(sandbox, wanted) if wanted else []
            for (expected, version), (folder, is_there) in zip(wanted, places, strict=True):
                if folder != expected:
                    self._aside.add(version.header.name)
                    self._stale = True
                if not is_there:
                    await placing.place(sandbox, self._blobs, folder, version)
        except (ScriptFailed, HostlerError) as error:
            self._missing.append(f"Some skills' files could not be put in the sandbox: {error}")
            self._stale = True

    def _warn(self) -> None:
        """Each once, for as long as it holds."""
        warnings = self._warnings[:MOST_REMEMBERED]
        if more := len(self._warnings) - len(warnings):
            warnings.append(f"{more} more skills have faults.")
        marks = [zlib.crc32(text.encode()) for text in warnings]
        for text, mark in zip(warnings, marks, strict=True):
            if mark in self._notes.warned:
                continue
            if text in self._missing:  # the agent names it, so an official client must hear too
                self.thread.append(ErrorRaised(failure=Failure("resource", text), will_retry=True))
            else:
                self.thread.append(Notice(code="skill_not_loaded", message=text))
        self._notes.warned = marks

    def _restore(self) -> None:
        """Show again the loaded skills that a compaction took away, the latest first."""
        state, notes = self.thread.state, self._notes
        step = (state.turn, state.spent.steps)
        # Once between two steps, or what is shown could set off compactions without end.
        if notes.compactions == state.context.compactions or step == self._restored_at:
            return
        notes.compactions, self._restored_at = state.context.compactions, step
        lost = [name for name, (_, seq) in notes.loaded.items() if seq < state.context.start]
        for name in lost:
            del notes.loaded[name]
        skills = [self.skills[name] for name in reversed(lost) if name in self.skills]
        self._show(skills, MOST_RESTORED, "[These skills were in use before the summary.]")

    def _show(self, skills: Sequence[Skill], share: float, opening: str) -> None:
        """Those that the model does not have before it. One that is too long is only named."""
        loaded, start = self._notes.loaded, self.thread.state.context.start
        new = {
            skill.name: skill
            for skill in skills
            if not (
                (at := loaded.get(skill.name)) and at[0] == skill.fingerprint and at[1] >= start
            )
            and skill.whole() not in self.briefing
        }.values()
        limit = self.thread.session.agent.spec.extensions.compaction.threshold or self._window
        room = listing.room_in(min(limit, self._window), share)
        lines = []
        for skill, fits in zip(
            new, listing.fitting([one.whole() for one in new], room), strict=True
        ):
            if fits:
                self.note_loaded(skill)
            where = f"Read {skill.path}." if skill.path else "Load it if you need it."
            lines.append(skill.whole() if fits else f"{skill.name} is too long to show. {where}")
        if lines:
            self.tell("\n".join([opening, *lines]))

    def _save_notes(self) -> None:
        if self._notes != msgspec.convert(self.thread.state.kits.get("skills", {}), Notes):
            value = msgspec.json.decode(msgspec.json.encode(self._notes))
            self.thread.append(KitNoted(kit="skills", value=value))
