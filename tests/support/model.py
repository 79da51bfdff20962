"""A strict model on loopback that speaks every dialect and plays back scripts.

    script = model.play(bash("echo hi"), Reply("Done."))
    ...send script.prompt as a user's message...
    assert results_in(script.requests[-1]) == ["hi\\n"]

The reply is chosen by the number of assistant turns after the latest message that holds a script's
prompt, so a retry or a restart skips nothing. model_rules.py lists what is refused.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from tests.support.model_errors import BAD_IMAGES, error_body, overflow
from tests.support.model_rules import Profile, Request, first_problem
from tests.support.model_script import (
    Answer,
    Attempts,
    Call,
    Fault,
    Hangup,
    Json,
    Raw,
    Reply,
    Response,
    Script,
    bash,
    pings,
)
from tests.support.model_streams import Answering, frame, frames, keep_alive
from tests.support.model_views import (
    Turn,
    assistant_texts_in,
    calls_in,
    images_in,
    results_in,
    system_in,
    thoughts_in,
    tools_in,
    turns_in,
    user_texts_in,
)

__all__ = [
    "Attempts",
    "Call",
    "Fault",
    "Hangup",
    "MockModel",
    "Profile",
    "Raw",
    "Reply",
    "Script",
    "assistant_texts_in",
    "bash",
    "calls_in",
    "images_in",
    "pings",
    "results_in",
    "system_in",
    "thoughts_in",
    "tools_in",
    "turns_in",
    "user_texts_in",
]

_PROMPT = re.compile(r"Follow script-[0-9a-f]{12}")
_ROUTES = {
    "anthropic": "/{prefix:.*}messages",
    "chat": "/{prefix:.*}chat/completions",
    "responses": "/{prefix:.*}responses",
    "gemini": "/{prefix:.*}models/{model}:streamGenerateContent",
    "bedrock": "/{prefix:.*}model/{model}/converse-stream",
}
Page = Json | Callable[[web.Request], Awaitable[web.StreamResponse]]


class MockModel:
    """`profiles` is keyed by model name, or "*" for any; `pages` answers other paths."""

    def __init__(self) -> None:
        self.url = ""
        self.rejections: list[str] = []
        self.profiles: dict[str, Profile] = {}
        self.pages: dict[str, Page] = {}
        self.unscripted: Answer = Reply("OK")  # for a request with no known prompt
        self._scripts: dict[str, Script] = {}

    async def start(self, port: int = 0) -> str:
        app = web.Application(client_max_size=64 << 20)
        for dialect, path in _ROUTES.items():
            app.router.add_post(path, partial(self._answer, dialect))
        app.router.add_route("*", "/{path:.*}", self._page)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self.url

    async def stop(self) -> None:
        await self._runner.cleanup()

    def play(self, *answers: Answer) -> Script:
        script = Script(answers)
        self._scripts[script.prompt] = script
        return script

    def _place(self, turns: list[Turn]) -> tuple[Script, int]:
        step = 0
        for turn in reversed(turns):
            if turn.role == "assistant":
                step += 1
                continue
            for prompt in reversed(_PROMPT.findall("\n".join(turn.texts))):
                if prompt in self._scripts:
                    return self._scripts[prompt], step
        return Script((self.unscripted,)), 0

    async def _page(self, http: web.Request) -> web.StreamResponse:
        page = self.pages.get(http.path)
        if page is None:
            return web.json_response({"error": f"Unexpected endpoint {http.path}"}, status=404)
        return await page(http) if callable(page) else web.json_response(page)

    async def _answer(self, dialect: str, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        try:
            body = json.loads(raw)
            model = http.match_info.get("model") or body["model"]
            request = Request(dialect, model, body, http.headers, turns_in(body))
            profile = self.profiles.get(model) or self.profiles.get("*") or Profile()
            problem = first_problem(request, profile)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"malformed request: {error!r}"
        if problem:
            self.rejections.append(problem)
            return await _fail(http, dialect, Fault(400, problem))

        script, step = self._place(request.turns)
        script.record(body, http.headers, raw, http.raw_path)
        tokens = len(raw) // 4
        # A sound client cannot foresee these two, so they are not counted as rejections.
        answer: Response
        if profile.token_limit and tokens > profile.token_limit:
            answer = overflow(dialect, profile.server, tokens, profile.token_limit)
        elif profile.refuse_images and any(turn.images for turn in request.turns):
            answer = Fault(400, BAD_IMAGES[dialect])
        else:
            answer = script.answer(step, body)

        if isinstance(answer, Fault):
            return await _fail(http, dialect, answer)
        if isinstance(answer, Hangup):
            return _hang_up(http, web.Response())
        if isinstance(answer, Raw):
            return await _send_raw(http, dialect, answer)
        prompt_tokens = tokens if answer.prompt_tokens is None else answer.prompt_tokens
        return await _reply(http, dialect, Answering(answer, model, prompt_tokens, profile))


async def _reply(http: web.Request, dialect: str, answering: Answering) -> web.StreamResponse:
    reply = answering.reply
    if reply.gate:
        await reply.gate.wait()
    if reply.delay:
        await asyncio.sleep(reply.delay)
    kind = "application/vnd.amazon.eventstream" if dialect == "bedrock" else "text/event-stream"
    chunks = frames(dialect, answering)
    if not (reply.pace or reply.cut):
        return web.Response(body=b"".join(chunks), content_type=kind)
    response = await _stream(http, 200, {"content-type": kind}, chunks, reply.pace)
    while reply.cut == "pings":
        await response.write(keep_alive(dialect))
        await asyncio.sleep(0.02)
    return _hang_up(http, response) if reply.cut is True else response


async def _send_raw(http: web.Request, dialect: str, raw: Raw) -> web.StreamResponse:
    framed = (frame(dialect, each) if isinstance(each, dict) else each for each in raw.frames)
    chunks = [each.encode() if isinstance(each, str) else each for each in framed]
    return await _stream(http, 200, {"content-type": raw.content_type}, chunks, raw.pace, raw.hang)


async def _fail(http: web.Request, dialect: str, fault: Fault) -> web.StreamResponse:
    body = error_body(dialect, fault.status, fault.message) if fault.body is None else fault.body
    text = body if isinstance(body, str) else json.dumps(body)
    headers = {"content-type": "application/json", **fault.headers}
    return await _stream(http, fault.status, headers, [text.encode()], 0, fault.hang)


async def _stream(
    http: web.Request,
    status: int,
    headers: dict[str, str],
    chunks: list[bytes],
    pace: float,
    hang: bool = False,
) -> web.StreamResponse:
    response = web.StreamResponse(status=status, headers=headers)
    try:
        await response.prepare(http)
        for chunk in chunks:
            await response.write(chunk)
            if pace:
                await asyncio.sleep(pace)
    except ConnectionError:  # the client has seen enough
        return response
    if hang:
        await asyncio.Event().wait()
    return response


def _hang_up(http: web.Request, response: web.StreamResponse) -> web.StreamResponse:
    if http.transport:
        http.transport.close()
    return response
