"""Keeps a thread's Memory as its log grows, trims it to a budget, and words it for the model."""

from collections.abc import Collection
from itertools import takewhile

from msgspec.json import encode
from msgspec.structs import replace

from hostler.core import records as r
from hostler.core.content import Content, Text, text_of
from hostler.core.conversation import Call, Entry, UserEntry
from hostler.core.memory import Memory, Request
from hostler.harness.sizes import clip, content_tokens, plain, tokens_of

CHANGE_FILES = ("edit", "write", "apply_patch")
MOST_CHANGES = 200
DIFF_TOKENS = 300
ASKED_TOKENS = 50
_OUTCOMES = {
    "completed": "you answered this",
    "interrupted": "the user interrupted your work on this",
    "failed": "your work on this stopped unfinished",
    "refused": "this was refused",
}


def note(memory: Memory, record: r.Record) -> list[Content] | None:
    """Remember what must last. Returns what the record says to the model, if anything."""
    match record:
        case r.UserMessage():
            memory.requests.append(Request(record.id, record.content, graded=bool(record.outcome)))
            return record.content or [Text("")]
        case r.MessageReceived(from_parent=True):
            memory.requests.append(Request(record.id, record.content))
            return record.content
        case r.MessageReceived():
            what = "Message" if record.reason is None else "Final answer"
            sender = f"{record.sender_name} (thread {record.sender})"
            return [Text(f"[{what} from {sender}. It is not from the user.]"), *record.content]
        case r.TurnEnded():
            for request in takewhile(lambda one: not one.outcome, reversed(memory.requests)):
                request.outcome = record.reason
        case r.TurnStarted(woken=True) if memory.requests:
            if memory.requests[-1].outcome == "completed":  # its job has brought more to do
                memory.requests[-1].outcome = None
        case r.Reminder(text=text) | r.JobEnded(text=str(text)):
            return [Text(text)]
        case r.SystemMessage():
            memory.system.append(text_of(record.content))
        case r.PlanUpdated():
            memory.plan = record.steps
        case r.InstructionsRead():
            fresh = {
                p: text for p, text in record.files.items() if memory.instructions.get(p) != text
            }
            memory.instructions = record.files
            return [Text(_instructions(fresh))] if fresh else None
    return None


def note_change(memory: Memory, call: Call) -> None:
    """Pin the path and the diff of a call that changed a file."""
    given = {name: value for name, value in call.input.items() if isinstance(value, str)}
    diff = given.get("patch", "")
    for sign, name in (("-", "old_string"), ("+", "new_string")):
        diff += "".join(f"{sign}{line}\n" for line in given.get(name, "")[:4000].splitlines())
    memory.changes.append((given.get("file_path", "(patch)")[:300], clip(diff, DIFF_TOKENS)))
    del memory.changes[:-MOST_CHANGES]


def note_async_call(memory: Memory, call: r.ToolCall) -> None:
    memory.async_calls[call.id] = f"{call.name} {clip(encode(call.input).decode(), ASKED_TOKENS)}"


def copy(memory: Memory) -> Memory:
    requests = [replace(request) for request in memory.requests]
    return replace(
        memory,
        system=[*memory.system],
        requests=requests,
        changes=[*memory.changes],
        async_calls={**memory.async_calls},
    )


def trimmed(memory: Memory, summary: str, room: int, shown: Collection[str]) -> Memory:
    """`shown` are the ids of requests that stay in the history, and so take no room here."""
    return replace(
        copy(memory),
        summary=summary,
        room=room,
        requests=_trim_requests(memory.requests, room, shown),
        changes=_trim_changes(memory.changes, room // 10),
    )


def _trim_requests(requests: list[Request], room: int, shown: Collection[str]) -> list[Request]:
    """The latest stays word for word. Then come the turn's others, the very first, and the rest.

    The turn's rubric is kept whole too.
    A turn may open with a mere "yes" to an earlier message, so those get all the room that is left.
    """
    current = [request for request in requests if not request.outcome]
    wanted = [*current[-1:], *current[:1], *current[::-1], *requests[:1], *requests[::-1]]
    whole = [*current[-1:], *[request for request in current if request.graded][-1:]]
    kept: dict[str, Request] = {}
    left = room * 3 // 10
    for request in wanted:
        if request.id in kept:
            continue
        if request.id in shown or any(request is each for each in whole):
            kept[request.id] = replace(request)
        elif left > 20:
            content = request.content
            if request.outcome:
                content = [Text(plain(content))]
            shares_room = request is requests[0] and request.outcome and len(requests) > 2
            if content_tokens(content) > (most := left // 2 if shares_room else left):
                content = [Text(clip(plain(content), most))]
            left -= content_tokens(content)
            kept[request.id] = replace(request, content=content)
    return [kept[request.id] for request in requests if request.id in kept]


def _trim_changes(changes: list[tuple[str, str]], room: int) -> list[tuple[str, str]]:
    """The newest keep their diffs while half the room lasts; older ones keep their paths."""
    kept: list[tuple[str, str]] = []
    paths: set[str] = set()
    for_diffs = for_paths = room // 2
    for path, diff in reversed(changes):
        if diff and (for_diffs := for_diffs - tokens_of(path + diff)) >= 0:
            kept.append((path, diff))
        elif path not in paths and (for_paths := for_paths - tokens_of(path) - 1) >= 0:
            kept.append((path, ""))
        paths.add(path)
    return kept[::-1]


def recap(memory: Memory, shown: Collection[str]) -> list[Entry]:
    """What stands in for the compacted history: a recap, then the open requests as they came."""
    hidden = [request for request in memory.requests if request.id not in shown]
    plan = "\n".join(each.line for each in memory.plan)
    sections = {
        "Earlier messages from the user. Do not redo what is done, but keep to what they require "
        "of the current request": "\n".join(
            f"[{_OUTCOMES[request.outcome]}]\n{plain(request.content)}"
            for request in hidden
            if request.outcome
        ),
        "Project instructions": _instructions(memory.instructions, memory.room // 6),
        "Summary of the work so far": memory.summary,
        "Files that you changed": "\n".join(f"{p}\n{diff}".strip() for p, diff in memory.changes),
        "Your calls whose results had not come yet": "\n".join(
            f"{call_id}: {asked}" for call_id, asked in memory.async_calls.items()
        ),
        "Your plan": clip(plan, max(memory.room // 8, 100)),
    }
    text = "\n\n".join(
        [
            "[The conversation was too long, so its older part is replaced by this recap. It is a "
            "record, not a new request. The current request and your latest steps follow it.]",
            *(f"## {title}\n{body}" for title, body in sections.items() if body),
        ]
    )
    current = (request for request in hidden if not request.outcome)
    said = ([b for b in each.content if plain([b]).strip()] for each in current)
    return [UserEntry([Text(text)]), *(UserEntry(content) for content in said if content)]


def _instructions(files: dict[str, str], room: int = 10**6) -> str:
    return "\n\n".join(
        f"[{path} has instructions for work in its folder. Follow them unless the user says "
        f"otherwise.]\n{clip(text, room // len(files))}"
        for path, text in files.items()
    )
