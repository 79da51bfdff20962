"""Splits a live session into what is final, and scrolls away, and what is still being written."""

from rich.console import RenderableType

from hostler.cli.text import Json
from hostler.cli.watch.blocks import prose
from hostler.cli.watch.markdown import finished_length
from hostler.cli.watch.render import render


class Transcript:
    def __init__(self) -> None:
        self.draft = ""  # the unfinished block of the message under way
        self.thinking = False
        self._draft_of: str | None = None
        self._printed: dict[str, int] = {}  # by record: how much of its text has been printed

    def take(self, item: Json) -> list[RenderableType]:
        """The blocks that this item makes final."""
        blocks: list[RenderableType | None] = []
        if item.get("thread", "main") != "main":
            blocks.append(render(item))
        elif item["type"] == "delta":
            self.thinking = item["kind"] == "thinking"
            if item["kind"] == "text":
                if item["record_id"] != self._draft_of:
                    blocks.append(self._cut(len(self.draft)))
                    self._draft_of = item["record_id"]
                self.draft += item["text"]
                if "\n" in item["text"]:
                    blocks.append(self._cut(finished_length(self.draft)))
        elif item["type"] == "agent_message":
            if item["id"] == self._draft_of:
                self.draft = ""
            blocks.append(render(item | {"text": item["text"][self._printed.pop(item["id"], 0) :]}))
        elif item["type"] == "model_ended":
            blocks.append(self._cut(len(self.draft)))  # what is left of a reply that was cut short
            self.thinking = False
            self._printed.clear()
        elif not (item["type"] == "thinking" and any(self._printed.values())):  # too late for it
            blocks.append(render(item))
        return [block for block in blocks if block]

    def _cut(self, length: int) -> RenderableType | None:
        text, self.draft = self.draft[:length], self.draft[length:]
        if self._draft_of:
            self._printed[self._draft_of] = self._printed.get(self._draft_of, 0) + length
        return prose(text)
