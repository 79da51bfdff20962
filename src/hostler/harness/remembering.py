"""Keeps a thread's Memory as its log grows, trims it to a budget, and words it for the model."""

from collections.abc import Collection

from msgspec.structs import replace

from hostler.core import records as r
from hostler.core.content import Content, Text, text_of
from hostler.core.conversation import Call, Entry, UserEntry
from hostler.core.memory import Memory, Request
from hostler.harness.sizes import clip, content_tokens, plain, tokens_of

MOST_CHANGES = 200
DIFF_TOKENS = 300
OLD_REQUEST_TOKENS = 400


def note(memory: Memory, record: r.Record) -> list[Content] | None:
    """Remember what must last. Returns what the record says to the model, if anything."""
    match record:
        case r.UserMessage():
            memory.requests.append(Request(record.id, record.content))
            return record.content or [Text("")]
        case r.TurnEnded(reason="completed"):
            for request in reversed(memory.requests):
                if request.answered:
                    break
                request.answered = True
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
    if call.name not in ("edit", "write", "apply_patch"):
        return
    given = {name: value for name, value in call.input.items() if isinstance(value, str)}
    diff = given.get("patch", "")
    for sign, name in (("-", "old_string"), ("+", "new_string")):
        diff += "".join(f"{sign}{line}\n" for line in given.get(name, "")[:4000].splitlines())
    memory.changes.append((given.get("file_path", "(patch)")[:300], clip(diff, DIFF_TOKENS)))
    del memory.changes[:-MOST_CHANGES]


def copy(memory: Memory) -> Memory:
    requests = [replace(request) for request in memory.requests]
    return replace(memory, system=[*memory.system], requests=requests, changes=[*memory.changes])


def trimmed(memory: Memory, summary: str, room: int, shown: Collection[str]) -> Memory:
    """`shown` are the ids of requests that stay in the history, and so take no room here."""
    return replace(
        copy(memory),
        summary=summary,
        requests=_trim_requests(memory.requests, room, shown),
        changes=_trim_changes(memory.changes, room // 10),
    )


def _trim_requests(requests: list[Request], room: int, shown: Collection[str]) -> list[Request]:
    """The latest stays word for word. Then come other open ones, the very first, and the rest."""
    unanswered = [request for request in requests if not request.answered]
    wanted = [*unanswered[-1:], *unanswered[:1], *unanswered[::-1], *requests[:1], *requests[::-1]]
    kept: dict[str, Request] = {}
    spare = {False: room * 3 // 10, True: room // 10}
    for request in wanted:
        if request.id in kept:
            continue
        if request.id in shown or (request is requests[-1] and not request.answered):
            kept[request.id] = replace(request)
        elif (left := spare[request.answered]) > 20:
            content = request.content
            if request.answered or content_tokens(content) > left:
                most = left if request is requests[0] else min(left, OLD_REQUEST_TOKENS)
                content = [Text(clip(plain(content), most))]
            spare[request.answered] -= content_tokens(content)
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
    sections = {
        "Earlier messages from the user, which you have already dealt with. Do not do them again, "
        "but keep to any standing rule in them": "\n---\n".join(
            plain(request.content) for request in hidden if request.answered
        ),
        "Project instructions": _instructions(memory.instructions),
        "Summary of the work so far": memory.summary,
        "Files that you changed": "\n".join(f"{p}\n{diff}".strip() for p, diff in memory.changes),
        "Your plan": "\n".join(f"[{each.status}] {each.step}" for each in memory.plan),
    }
    text = "\n\n".join(
        [
            "[The conversation was too long, so its older part is replaced by this recap. It is a "
            "record, not a new request. The current request and your latest steps follow it.]",
            *(f"## {title}\n{body}" for title, body in sections.items() if body),
        ]
    )
    unanswered = (request for request in hidden if not request.answered)
    said = ([b for b in each.content if plain([b]).strip()] for each in unanswered)
    return [UserEntry([Text(text)]), *(UserEntry(content) for content in said if content)]


def _instructions(files: dict[str, str]) -> str:
    return "\n\n".join(
        f"[{path} has instructions for work in its folder. Follow them unless the user says "
        f"otherwise.]\n{text}"
        for path, text in files.items()
    )
