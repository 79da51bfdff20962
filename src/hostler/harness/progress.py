"""Where the current turn stands, as a fold of its records, so that a restart loses none of it."""

from msgspec.structs import replace

from hostler.core import records as r
from hostler.core.conversation import Stop
from hostler.core.memory import TurnNotes
from hostler.harness.stuck import Repeats

# Failures that something in the history can cause, without the provider saying so.
UNEXPLAINED = ("rejected", "server", "authentication")


class Progress:
    def __init__(self) -> None:
        self.wants_reply = False
        self.stop: Stop | None = None
        self.said_something = self.refused = False
        self.conclusion: r.Concluded | None = None
        self.verified = False
        self.replies: list[str] = []  # the turn's latest text, after any that it continues
        self.last_said = self._saying = ""
        self.rejected_turns = 0  # in a row
        self._has_calls = self._has_text = self._unseen_news = False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.notes = TurnNotes()
        self.repeats = Repeats()

    def reminders(self, kind: r.ReminderKind) -> int:
        return self.notes.reminders.get(kind, 0)

    def add(self, record: r.Record) -> None:
        match record:
            case r.ToolCall():
                self._unseen_news &= self._has_calls
                self._has_calls = self.notes.used_tools = True
                self.repeats.called(record)
                if record.is_async:
                    self.repeats.answered(r.ToolResult(call_id=record.id, content=[]))
            case r.ToolResult(async_tool=str()):
                self.repeats = Repeats()
                self._told()
            case r.ToolResult():
                self.repeats.answered(record)
                self._unseen_news |= record.is_error or record.by == "client"
                # A claim made beside a call that failed, or asked something, was made blind.
                if self._unseen_news and self.conclusion and self.conclusion.status == "success":
                    self._told()
            case r.AgentMessage():
                self._has_text |= bool(record.text.strip())
                if record.alone:
                    self.last_said, self._saying = record.text, self._saying + record.text
            case r.ModelEnded():
                if record.stop and not record.aside:
                    self._replied(record.stop)
                self._has_calls, self._has_text, self._saying = False, False, ""
            case r.UserMessage() | r.Reminder(kind="outcome"):
                promised = self.notes.promised_files
                self._start_afresh()
                self.notes.promised_files = promised
                self._told()
            case r.Reminder():
                self.notes.reminders = self.notes.reminders | {
                    record.kind: self.reminders(record.kind) + 1
                }
                self.repeats.nudged |= record.kind == "stuck"
                self._told()
            case r.JobEnded(text=str()) | r.MessageReceived():
                self.repeats = Repeats()
                self._told()
            case r.Compacted():
                # It is made just before a call, and what asked for that may be compacted away.
                self.wants_reply, self.notes = True, replace(record.notes)
            case r.PlanUpdated():
                self.notes.planned = True
            case r.Concluded():
                self.conclusion, self.wants_reply = record, False
                self.notes.promised_files = [*self.notes.promised_files, *record.files]
            case r.EvaluationStarted():
                self.conclusion = None  # its summary has been said
            case r.Verified():
                self.verified = record.passed
            case r.TurnEnded(failure=failure):
                rejected = failure is not None and failure.kind in UNEXPLAINED
                self.rejected_turns = self.rejected_turns + 1 if rejected else 0
                self.conclusion, self._has_text, self.refused = None, False, False
                self.replies = []
                self._start_afresh()

    def _replied(self, stop: Stop) -> None:
        self.replies = [*self.replies, self._saying] if self.stop == "length" else [self._saying]
        self.stop, self.verified, self.rejected_turns = stop, False, 0
        self.wants_reply, self.refused = self._has_calls, stop == "refusal"
        self.said_something = self._has_calls or self._has_text
        if self._has_calls and self.notes.reminders:
            self.notes.reminders = self.notes.reminders | {"cut_off": 0, "empty": 0}

    def _told(self) -> None:
        self.wants_reply, self.conclusion, self._saying = True, None, ""
