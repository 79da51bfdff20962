"""What a test tells the mock model to answer."""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass
class Call:
    """A string `input` goes out as it is, valid JSON or not. `extra` joins a chat call's fields."""

    name: str
    input: Json | str
    id: str | None = None
    extra: Json = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        return self.input if isinstance(self.input, str) else json.dumps(self.input)


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thinking: str = ""  # signed for the model that was asked, where the dialect has signatures
    redacted: bool = False  # also send a block of redacted thinking
    stop: Literal["end", "tool_use", "length", "refusal"] | None = None
    delay: float = 0  # seconds before the first byte
    pace: float = 0  # seconds between frames
    gate: asyncio.Event | None = None  # waited for before answering
    # The stream ends before its stop event: with a "clean" end of the body, a dropped connection
    # (True), or keep-alives for ever ("pings"). With only `thinking`, it ends before the signature.
    cut: bool | Literal["clean", "pings"] = False
    prompt_tokens: int | None = None  # cached ones included; by default a quarter of the body
    cached_tokens: int = 0
    output_tokens: int = 20


@dataclass
class Fault:
    """An HTTP error. Without a `body`, it has the dialect's own shape around `message`."""

    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    body: Json | str | None = None
    hang: bool = False  # the body never ends


@dataclass
class Raw:
    """A 200 with exactly these frames. A dict becomes one event; text and bytes go as they are."""

    frames: list[Json | str | bytes]
    pace: float = 0
    content_type: str = "text/event-stream"
    hang: bool = False


class Hangup:
    """The connection closes before any response. On a reused one, the client resends unseen."""


class Attempts:
    """Different answers to successive tries of one step. The last repeats."""

    def __init__(self, *answers: "Answer") -> None:
        self.answers = answers


Response = Reply | Fault | Raw | Hangup
Answer = Response | Attempts | Callable[[Json], "Answer"]


def bash(command: str, **fields: Any) -> Reply:
    return Reply(calls=[Call("bash", {"command": command})], **fields)


def pings() -> Reply:
    return Reply(cut="pings")


class Script:
    def __init__(self, answers: tuple[Answer, ...]) -> None:
        self.prompt = f"Follow script-{secrets.token_hex(6)}"
        self.answers = answers
        self.requests: list[Json] = []
        self.headers: list[Mapping[str, str]] = []
        self.bodies: list[bytes] = []
        self.paths: list[str] = []
        self._tries: Counter[int] = Counter()
        self._arrival = asyncio.Event()

    async def arrived(self, count: int = 1, timeout: float = 30) -> None:
        async with asyncio.timeout(timeout):
            while len(self.requests) < count:
                self._arrival.clear()
                await self._arrival.wait()

    def record(self, request: Json, headers: Mapping[str, str], body: bytes, path: str) -> None:
        self.requests.append(request)
        self.headers.append(headers)
        self.bodies.append(body)
        self.paths.append(path)
        self._arrival.set()

    def answer(self, step: int, request: Json) -> Response:
        answer = self.answers[min(step, len(self.answers) - 1)]
        attempt = self._tries[step]
        self._tries[step] += 1
        while not isinstance(answer, Response):
            if isinstance(answer, Attempts):
                answer = answer.answers[min(attempt, len(answer.answers) - 1)]
            else:
                answer = answer(request)
        return answer
