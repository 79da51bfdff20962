"""A request in any dialect, read as the same plain turns."""

import json
from dataclasses import dataclass, field
from typing import Any

from tests.support.model_script import Json

DIVIDER = "\n\n---\n\n"  # between the texts that the chat dialect has merged


@dataclass
class Turn:
    """`role` is system, user or assistant; tool results count as the user's."""

    role: str
    texts: list[str] = field(default_factory=list)
    calls: list[tuple[str, str, Any]] = field(default_factory=list)  # id, name, input
    results: list[tuple[str, str]] = field(default_factory=list)  # id, text
    thoughts: list[tuple[str, str | None]] = field(default_factory=list)  # text, signature
    images: int = 0


def turns_in(request: Json) -> list[Turn]:
    system = request.get("system") or request.get("instructions")
    system = system or request.get("systemInstruction", {}).get("parts")
    turns = [_turn("system", system)] if system else []
    for item in request.get("messages") or request.get("contents") or request.get("input") or []:
        turn = _item(item)
        # Responses spreads one answer over several items.
        if "input" in request and turns and turn.role == turns[-1].role == "assistant":
            turns[-1].texts += turn.texts
            turns[-1].calls += turn.calls
            turns[-1].thoughts += turn.thoughts
        else:
            turns.append(turn)
    return turns


def results_in(request: Json) -> list[str]:
    return [text for turn in turns_in(request) for _, text in turn.results]


def user_texts_in(request: Json) -> list[str]:
    texts = (text for turn in turns_in(request) if turn.role == "user" for text in turn.texts)
    return [original for text in texts for original in text.split(DIVIDER)]


def assistant_texts_in(request: Json) -> list[str]:
    return [text for turn in turns_in(request) if turn.role == "assistant" for text in turn.texts]


def system_in(request: Json) -> str:
    return "\n".join(t for turn in turns_in(request) if turn.role == "system" for t in turn.texts)


def calls_in(request: Json) -> list[tuple[str, str, Any]]:
    return [call for turn in turns_in(request) for call in turn.calls]


def thoughts_in(request: Json) -> list[tuple[str, str | None]]:
    return [thought for turn in turns_in(request) for thought in turn.thoughts]


def images_in(request: Json) -> int:
    return sum(turn.images for turn in turns_in(request))


def tools_in(request: Json) -> dict[str, Json]:
    """Each declared tool's schema, by name."""
    return {tool["name"]: schema_of(tool) for tool in declarations_in(request)}


def declarations_in(request: Json) -> list[Json]:
    tools = request.get("tools") or request.get("toolConfig", {}).get("tools") or []
    return [
        each
        for tool in tools
        for each in tool.get("functionDeclarations")
        or [tool.get("function") or tool.get("toolSpec") or tool]
    ]


def schema_of(tool: Json) -> Json:
    schema = tool.get("input_schema") or tool.get("parameters") or tool.get("parametersJsonSchema")
    return schema or tool["inputSchema"]["json"]


def _item(item: Json) -> Turn:
    kind, role = item.get("type"), item.get("role")
    if kind == "function_call":
        call = (item["call_id"], item["name"], json.loads(item["arguments"]))
        return Turn("assistant", calls=[call])
    if kind == "reasoning":
        text = "".join(part["text"] for part in item["summary"])
        return Turn("assistant", thoughts=[(text, item.get("encrypted_content") or "")])
    if kind == "function_call_output":
        return _with_result(Turn("user"), item["call_id"], item["output"])
    if role == "tool":
        return _with_result(Turn("user"), item["tool_call_id"], item["content"])
    role = {"model": "assistant", "developer": "system"}.get(item["role"], item["role"])
    turn = _turn(role, item.get("content", item.get("parts")))
    for call in item.get("tool_calls") or []:
        function = call["function"]
        turn.calls.append((call["id"], function["name"], json.loads(function["arguments"])))
    if text := item.get("reasoning_content") or item.get("reasoning"):
        turn.thoughts.append((text, None))
    return turn


def _with_result(turn: Turn, id: str, content: Any) -> Turn:
    inner = _turn("user", content)
    turn.results.append((id, "\n".join(inner.texts)))
    turn.images += inner.images
    return turn


def _turn(role: str, content: Any) -> Turn:
    turn = Turn(role)
    for block in [{"text": content}] if isinstance(content, str) else content or []:
        kind = block.get("type")
        if "text" in block:
            turn.texts.append(block["text"])
        elif kind == "tool_use":
            turn.calls.append((block["id"], block["name"], block["input"]))
        elif call := block.get("toolUse"):
            turn.calls.append((call["toolUseId"], call["name"], call["input"]))
        elif call := block.get("functionCall"):
            turn.calls.append((call["id"], call["name"], call["args"]))
        elif kind == "tool_result":
            _with_result(turn, block["tool_use_id"], block.get("content"))
        elif result := block.get("toolResult"):
            _with_result(turn, result["toolUseId"], result["content"])
        elif result := block.get("functionResponse"):
            _with_result(turn, result["id"], "".join(result["response"].values()))
        elif kind == "thinking":
            turn.thoughts.append((block["thinking"], block["signature"]))
        elif kind == "redacted_thinking":
            turn.thoughts.append(("", block["data"]))
        elif reasoning := block.get("reasoningContent"):
            said = reasoning.get("reasoningText", {})
            signature = reasoning.get("redactedContent") or said.get("signature")
            turn.thoughts.append((said.get("text", ""), signature))
        elif kind in ("image", "image_url", "input_image") or "image" in block:
            turn.images += 1
        elif "inlineData" in block:
            turn.images += block["inlineData"]["mimeType"].startswith("image/")
    return turn
