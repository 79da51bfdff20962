"""A model that plays the replies on its card, for trying Hostler and for offline tests."""

import asyncio
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from hostler.core.cards import ENDLESS_WINDOW, Endpoint
from hostler.core.content import Text, text_of
from hostler.core.conversation import (
    AssistantEntry,
    Call,
    Conversation,
    ModelError,
    OnDelta,
    Part,
    Reply,
    UserEntry,
)
from hostler.core.errors import Invalid
from hostler.core.ids import new_id
from hostler.core.limits import too_deep
from hostler.core.usage import Usage

NAME = "scripted"
LARGEST_SCRIPT = 2**20
WINDOW = ENDLESS_WINDOW  # compaction would drop the history that tells where the script stands
_WORD = re.compile(r"\S+\s*|\s+")


class ScriptedCall(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1)]
    input: dict[str, Any] = {}


class ScriptedReply(Struct, forbid_unknown_fields=True):
    """`when` opens a scene: this reply and those up to the next `when`."""

    when: Annotated[str, Meta(min_length=1)] | None = None
    text: str = ""
    calls: list[ScriptedCall] = []

    def __post_init__(self) -> None:
        if not (self.text.strip() or self.calls):
            raise ValueError("A reply needs `text` or `calls`")


class Script(Struct, forbid_unknown_fields=True):
    replies: Annotated[list[ScriptedReply], Meta(min_length=1)]
    pace: Annotated[float, Meta(ge=0, le=10)] = 0  # seconds between words


def check_script(endpoint: Endpoint) -> None:
    if (endpoint.provider == NAME) != (endpoint.script is not None):
        raise Invalid("A card has a `script` if its provider is scripted, and only then.")
    if endpoint.script is None:
        return
    if too_deep(endpoint.script) or len(msgspec.json.encode(endpoint.script)) > LARGEST_SCRIPT:
        raise Invalid("The script is over 1 MB, or is nested too deeply.", param="script")
    try:
        msgspec.convert(endpoint.script, Script)
    except msgspec.ValidationError as error:
        raise Invalid(f"Invalid script: {error}", param="script") from None


async def play(endpoint: Endpoint, conversation: Conversation, on_delta: OnDelta) -> Reply:
    script = msgspec.convert(endpoint.script, Script)
    reply = _next_reply(script.replies, conversation)
    parts: list[Part] = []
    if reply.text.strip():
        parts.append(Text(reply.text))
        for word in _WORD.findall(reply.text):
            on_delta(0, "text", word)
            await asyncio.sleep(script.pace)
    parts += [Call(new_id("call_"), call.name, call.input) for call in reply.calls]
    return Reply(parts, "tool_use" if reply.calls else "end", Usage(cost=0), NAME)


def _next_reply(replies: list[ScriptedReply], conversation: Conversation) -> ScriptedReply:
    """The history alone decides, so that a retry or a restart skips nothing."""
    scenes: list[list[ScriptedReply]] = [[]]
    for reply in replies:
        if reply.when:
            scenes.append([])
        scenes[-1].append(reply)
    opening, *cued = scenes

    scene, played = opening, 0
    for entry in conversation.entries:
        if isinstance(entry, AssistantEntry):
            played += 1
        elif isinstance(entry, UserEntry):
            said = text_of(entry.content).casefold()
            if called := next((s for s in cued if str(s[0].when).casefold() in said), None):
                scene, played = called, 0
            elif played >= len(scene):
                scene, played = opening, 0
    if played >= len(scene):
        fix = "End each scene with a reply without calls" if scene else "Add one without `when`"
        raise ModelError("rejected", f"The script has no reply for this point. {fix}.")
    return scene[played]
