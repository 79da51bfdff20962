"""Takes out of a history what a model has refused. A provider does not say which part that was."""

from msgspec.structs import replace

from hostler.core.content import Content, Text
from hostler.core.conversation import AssistantEntry, Entry, ResultsEntry, UserEntry
from hostler.core.records import InstructionsRead, Record

History = list[tuple[Entry, Record | None]]

_NOTE: list[Content] = [Text("[This was left out, because the model refused to go on after it.]")]


def withdraw(history: History, turn: str | None, refusals: int) -> tuple[History, set[str]]:
    """What stays, and the ids of the records that went. Each refusal in a row reaches further."""
    if refusals == 1:
        return _blank_latest(history, turn)
    turns = list(dict.fromkeys(source.turn for _, source in history if source))
    if len(turns) <= (reach := 2 ** min(refusals - 1, 20)) and refusals > 2:
        return [], set()
    dropped = set(turns[-reach:])
    starts = (n for n, (_, source) in enumerate(history) if source and source.turn in dropped)
    cut = next(starts, len(history))
    gone = {source.id for _, source in history[cut:] if source}
    return history[:cut] + [each for each in history[cut:] if _is_standing(each[1])], gone


def _blank_latest(history: History, turn: str | None) -> tuple[History, set[str]]:
    """Drop the refusal, and blank what the model was told just before it."""
    kept, gone = list(history), set[str]()
    if kept and isinstance(kept[-1][0], AssistantEntry) and _is_of(kept[-1][1], turn):
        kept.pop()
    for index in reversed(range(len(kept))):
        entry, source = kept[index]
        if isinstance(entry, ResultsEntry) and _is_of(kept[index - 1][1], turn):
            kept[index] = (ResultsEntry([replace(r, content=_NOTE) for r in entry.results]), None)
        elif not (isinstance(entry, UserEntry) and source and _is_of(source, turn)):
            break
        elif not _is_standing(source):
            kept[index] = (UserEntry(_NOTE), source)
            gone.add(source.id)
    return kept, gone


def _is_of(source: Record | None, turn: str | None) -> bool:
    return source is not None and source.turn == turn


def _is_standing(source: Record | None) -> bool:
    return isinstance(source, InstructionsRead)
