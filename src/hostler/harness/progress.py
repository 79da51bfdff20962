"""Where the current turn stands, as a fold of its records, so that a restart loses none of it."""

from collections import Counter

from hostler.core import records as r
from hostler.core.conversation import Stop
from hostler.harness.stuck import Repeats


class Progress:
    def __init__(self) -> None:
        self.wants_reply = False
        self.stop: Stop | None = None
        self.said_something = False
        self.conclusion: r.Concluded | None = None
        self.verified = False
        self.rejected_turns = 0  # in a row, each refused by the provider for no stated reason
        self._has_calls = self._has_text = False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.reminders: Counter[r.ReminderKind] = Counter()
        self.repeats = Repeats()
        self.used_tools = self.planned = False

    def add(self, record: r.Record) -> None:
        match record:
            case r.ToolCall():
                self._has_calls = self.used_tools = True
                self.repeats.called(record)
            case r.ToolResult():
                self.repeats.answered(record)
            case r.AgentMessage():
                self._has_text |= bool(record.text.strip())
            case r.ModelEnded():
                if record.stop and not record.aside:
                    self._replied(record.stop)
                self._has_calls = self._has_text = False
            case r.UserMessage():
                self._start_afresh()
                self._told()
            case r.Reminder():
                self.reminders[record.kind] += 1
                self.repeats.nudged |= record.kind == "stuck"
                self._told()
            case r.JobEnded(text=str()):
                self.repeats = Repeats()
                self._told()
            case r.Compacted():
                # It is made just before a call, and what asked for that may be compacted away.
                self.wants_reply = True
            case r.PlanUpdated():
                self.planned = True
            case r.Concluded():
                self.conclusion, self.wants_reply = record, False
            case r.Verified():
                self.verified = record.passed
            case r.TurnEnded(failure=failure):
                rejected = failure is not None and failure.kind == "rejected"
                self.rejected_turns = self.rejected_turns + 1 if rejected else 0
                self.conclusion, self._has_text = None, False
                self._start_afresh()

    def _replied(self, stop: Stop) -> None:
        self.stop, self.verified, self.rejected_turns = stop, False, 0
        self.wants_reply = self._has_calls
        self.said_something = self._has_calls or self._has_text
        if self._has_calls and self.reminders:
            del self.reminders["cut_off"], self.reminders["empty"]

    def _told(self) -> None:
        self.wants_reply, self.conclusion = True, None
