"""Follows a session for a person, who can steer it, answer it and interrupt it."""

import asyncio
import contextlib
from time import monotonic
from typing import TextIO

from rich.console import RenderableType
from rich.text import Text

from hostler.cli.text import Json, age, dotted, duration, one_line, short_id, spending
from hostler.cli.watch.approvals import Approver
from hostler.cli.watch.blocks import aside, draw, marked, prose
from hostler.cli.watch.calls import call_line, whole_call
from hostler.cli.watch.follower import Follower, message, text_of
from hostler.cli.watch.question import Question
from hostler.cli.watch.screen import Screen
from hostler.cli.watch.transcript import Transcript
from hostler.core.errors import HostlerError

TICK_SECONDS = 0.1
LONGEST_DRAFT = 4000  # characters drawn anew for each frame
_HELP = "/model NAME switches the model · /exit leaves · Alt-Enter starts a new line"
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Interactive:
    """With `stay` it is a conversation. Otherwise it ends with the turn and its jobs."""

    def __init__(self, follower: Follower, keyboard: TextIO, *, stay: bool) -> None:
        self._follower = follower
        self._stay = stay
        self._transcript = Transcript()
        self._asked: Question | None = None
        self._approver = Approver()
        self._queued: list[str] = []
        self._items: asyncio.Queue[Json | HostlerError] = asyncio.Queue()
        keys = {"c-c": self._on_interrupt, "<sigint>": self._on_interrupt, "c-d": self._on_eof}
        self._screen = Screen(keyboard, self._live, self._footer, self._on_line, dict(keys))
        self._screen.buffer.on_text_changed += lambda typed: self._on_edit(typed.text)

    def run(self, text: str) -> None:
        if self._stay:
            self._screen.print(self._heading())
        try:
            with contextlib.suppress(EOFError):  # the terminal closed, and the session goes on
                self._screen.app.run(pre_run=lambda: self._start(text))
        finally:
            self._screen.flush()

    def _start(self, text: str) -> None:
        loop = asyncio.get_running_loop()

        def deliver(item: Json | HostlerError) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._items.put_nowait, item)

        if text:
            self._follower.send(message(text))
        self._follower.listen(deliver, deltas=True)
        self._screen.app.create_background_task(self._follow())

    async def _follow(self) -> None:
        early = False
        try:
            while True:
                # One more frame once a question takes answers, to show the choices.
                was_early, early = early, bool(self._asked and not self._asked.takes_answer)
                if not self._follower.resting or early != was_early:
                    self._screen.app.invalidate()
                if self._items.empty() and (self._follower.settle() or self._follower.question):
                    self._on_rest()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(TICK_SECONDS):
                        item = await self._items.get()
                    if shown := self._follower.take(item):
                        self._show(shown)
        except Exception as error:
            self._leave(error)

    def _show(self, item: Json) -> None:
        if item["type"] == "user_message" and (text := text_of(item)) in self._queued:
            self._queued.remove(text)
        if self._asked and item.get("call_id") == self._asked.call["id"]:  # answered from elsewhere
            self._asked = None
        self._screen.print(*self._transcript.take(item))

    def _on_rest(self) -> None:
        follower, buffer = self._follower, self._screen.buffer
        call = follower.question
        asks = call and follower.needs_approval(call)
        if call and asks and self._approver.is_settled(call, follower.session):
            follower.send({"type": "approval", "call_id": call["id"], "allow": True})
        elif call is not (self._asked and self._asked.call):
            self._asked = None
            if call:
                self._screen.print(block := whole_call(call))
                self._asked = Question(call, len(draw(self._screen.console, block)), buffer.text)
        elif not (call or self._stay or buffer.text or follower.outcome == "background"):
            self._leave()

    def _on_edit(self, line: str) -> None:
        if self._asked:
            self._asked.on_edit(line)

    def _on_line(self, line: str) -> bool:
        """False keeps the line for another try."""
        follower = self._follower
        try:
            match line.split():
                case []:
                    pass
                case ["/exit" | "/quit" | "/detach"]:
                    self._leave()
                case ["/model", name]:
                    follower.client.post(follower.path, {"model": name})
                case ["/model" | "/help"]:
                    self._screen.print(aside(_HELP))
                case _ if self._asked and self._asked.takes_answer:
                    follower.send(self._answer(self._asked.call, line.strip()))
                    self._asked = None
                case _:
                    follower.send(message(line))
                    self._queued.append(line)
        except HostlerError as error:
            self._complain(error)
            return False
        self._on_edit("")  # the buffer does not announce that it is reset
        return True

    def _answer(self, call: Json, line: str) -> Json:
        if self._follower.needs_approval(call):
            return self._approver.answer(call, self._follower.session, line)
        return message(line) | {"type": "tool_result", "call_id": call["id"]}

    def _on_interrupt(self) -> None:
        follower = self._follower
        if follower.outcome in ("running", "waiting") and not follower.interrupted:
            self._asked = None
            try:
                follower.send({"type": "interrupt"})
            except HostlerError as error:
                self._complain(error)
        elif self._screen.buffer.text and follower.resting:
            self._screen.buffer.text = ""
        else:
            self._leave()

    def _on_eof(self) -> None:
        if self._screen.buffer.text:
            self._screen.buffer.delete()
        else:
            self._leave()

    def _complain(self, error: HostlerError) -> None:
        self._screen.print(aside(error.message, "red", "✗"))

    def _leave(self, error: Exception | None = None) -> None:
        if self._screen.app.is_done:
            return
        if error:
            self._screen.app.exit(exception=error)
        else:
            self._screen.app.exit()

    def _heading(self) -> Text:
        session = self._follower.session
        spec = session["agent"]["spec"]
        about = dotted(spec["name"], spec["model"]["id"], short_id(session["id"]))
        return Text.assemble("\n  ", ("Hostler ", "bold"), (one_line(about), "dim"))

    def _live(self) -> list[RenderableType]:
        follower = self._follower
        blocks = [prose(self._transcript.draft[-LONGEST_DRAFT:])]
        queued = [aside(f"{one_line(text)} (queued)", mark="›") for text in self._queued]
        if self._asked:
            blocks += [*queued, *(aside(words, "yellow") for words in self._prompt(self._asked))]
        elif not follower.resting:
            frame = _SPINNER[int(monotonic() / TICK_SECONDS) % len(_SPINNER)]
            blocks.append(marked(frame, "cyan", self._activity()))
            blocks += queued
        else:
            blocks += [
                aside(f"Waiting for the job: {one_line(command)}", "cyan", "◐")
                for command in follower.jobs.values()
            ]
        return [block for block in blocks if block]

    def _prompt(self, asked: Question) -> list[str]:
        lines = []
        if asked.height > self._screen.room:
            lines.append(f"This call has {asked.height} lines. Scroll up to read its start.")
        if not asked.takes_answer:
            if self._screen.buffer.text:
                lines.append("Enter sends your text to steer. Then answer on an empty line.")
        elif self._follower.needs_approval(asked.call):
            lines.append(self._approver.choices(asked.call, self._follower.session))
        else:
            lines.append("Type your answer.")
        return lines

    def _activity(self) -> Text:
        follower = self._follower
        if follower.interrupted:
            return Text("Interrupting", "dim")
        if call := next(iter(follower.calls.values()), None):
            line = call_line(call)
            who = f"{call['who']} " if "who" in call else ""
            return Text.assemble((who, "magenta"), line, no_wrap=True, overflow="ellipsis")
        return Text("Thinking" if self._transcript.thinking else "Working", "dim")

    def _footer(self) -> list[RenderableType]:
        follower, took = self._follower, ""
        if follower.outcome not in ("running", "waiting"):
            keys = "Enter sends · Ctrl-D leaves"
        elif follower.interrupted:
            keys = "Ctrl-C leaves"
        else:
            keys = dotted("" if self._asked else "type to steer", "Ctrl-C stops · Ctrl-D detaches")
            took = duration(age(follower.turn_started)) if follower.turn_started else ""
        phase = follower.phase if follower.outcome == "running" else None
        window = f"{follower.share:.0%} of window" if follower.share >= 0.005 else ""
        spent = dotted(phase or "", took, *spending(follower.usage), window)
        # A narrow terminal gets two lines, and then fewer words.
        width = self._screen.console.width - 3
        keys = keys if len(keys) <= width else keys.removeprefix("type to steer · ")
        lines = [dotted(spent, keys)] if len(dotted(spent, keys)) <= width else [spent, keys]
        text = "\n".join(f"  {line}" for line in lines if line)
        return [Text(text, "dim", no_wrap=True, overflow="ellipsis")]
