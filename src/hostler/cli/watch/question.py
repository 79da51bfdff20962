"""A call that waits for a person, and whether the line being typed is meant for it."""

from time import monotonic

from hostler.cli.text import Json

READING_SECONDS = 0.6  # longer than the gap between two keys


class Question:
    """Half a sentence must not become the answer to a question that nobody has read."""

    def __init__(self, call: Json, height: int, line: str) -> None:
        self.call = call
        self.height = height  # as it was drawn
        self._steering = bool(line)
        self._answering = False
        self._quiet_since = monotonic()

    @property
    def takes_answer(self) -> bool:
        """Of the line being typed, or else of one begun now."""
        if self._answering or self._steering:
            return self._answering
        return monotonic() - self._quiet_since >= READING_SECONDS

    def on_edit(self, line: str) -> None:
        self._answering = self.takes_answer
        if not self._answering:  # after a steer is sent or erased, the next one may follow
            self._steering, self._quiet_since = bool(line), monotonic()
