"""Tells the model the time. That goes at the end of the history, so the prompt's prefix stays."""

from datetime import timedelta

from hostler.core.ids import now
from hostler.core.records import Compacted, Record, Reminder

INTERVAL = timedelta(minutes=5)


class Clock:
    def __init__(self) -> None:
        self._told: Reminder | None = None

    def add(self, record: Record) -> None:
        if type(record) is Reminder and record.kind == "time":
            self._told = record
        elif type(record) is Compacted and self._told and self._told.seq < record.keep_from:
            self._told = None

    def news(self, turn: str | None) -> list[Reminder]:
        """Before a turn's first model call, and then now and again."""
        told, moment = self._told, now()
        if told and told.turn == turn and moment - told.at < INTERVAL:
            return []
        return [Reminder(kind="time", text=f"[The time is {moment:%A, %Y-%m-%d %H:%M:%S} UTC.]")]
