"""OpenAI's chat completions, which most other servers imitate."""

import re
from urllib.parse import quote

import msgspec

from hostler.core.cards import Endpoint
from hostler.core.content import Content, Document, Image, Text
from hostler.core.conversation import Call, Conversation, Part, Result, ResultsEntry, Thought
from hostler.core.specs import ModelChoice
from hostler.core.usage import Usage
from hostler.models.dialects import claude, media, openai
from hostler.models.dialects.base import Dialect, Json, call_name, dump, object_schema
from hostler.models.dialects.chat_stream import ChatReader
from hostler.models.dialects.gemini import UNSIGNED
from hostler.models.providers import AZURE_DEPLOYMENTS

_MISTRAL = re.compile(r"(mi[sx]|code[s]|dev[s]|magis|minis|pix)tral", re.IGNORECASE)
# Between user entries that share a message. Some servers refuse a list of text parts, and Gemma's
# template runs them together.
_DIVIDER = dump("\n\n---\n\n")[1:-1]
_PLAIN_EFFORTS = {"minimal": "low", "xhigh": "high", "max": "high"}
_WINDOW_SETTINGS = {
    "ollama": "OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile",
    "lmstudio": "context_window on the card, or the context length in LM Studio",
    "llamacpp": "--ctx-size",
    "vllm": "--max-model-len",
}
_ANY_WINDOW_SETTING = "the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx)"


class Chat(Dialect):
    """Many chat templates refuse two user messages in a row, so adjacent entries share one.

    Its encoded content waits in `closing`, where it can grow until the model has answered.
    """

    reader = ChatReader
    is_fast = property(openai.is_fast)

    def __init__(self, endpoint: Endpoint, choice: ModelChoice) -> None:
        super().__init__(endpoint, choice)
        # Mistral's rules live in its chat template, so they hold wherever the model is served.
        mistral = self.provider.name == "mistral" or bool(_MISTRAL.search(endpoint.model))
        strict = mistral or "gemma" in endpoint.model.lower()
        self._strict_roles = strict if endpoint.strict_roles is None else endpoint.strict_roles
        short = mistral if endpoint.short_call_ids is None else endpoint.short_call_ids
        if short:
            self.call_ids = re.compile(r"[A-Za-z0-9]{9}")
        elif "kimi" in endpoint.model.lower():  # it expects its own "functions.bash:0" back
            self.call_ids = re.compile(r"[\w.:-]{1,128}", re.ASCII)
        self._signed_calls = "gemini" in endpoint.model and self.provider.name != "openrouter"

    def url(self) -> str:
        base = self.base_url.removesuffix("/chat/completions")
        if version := self.endpoint.api_version:
            if AZURE_DEPLOYMENTS not in base:
                base = base.removesuffix("/openai/v1") + AZURE_DEPLOYMENTS
                base += quote(self.endpoint.model, safe="")
            return f"{base}/chat/completions?api-version={quote(version, safe='')}"
        return f"{base}/chat/completions"

    def settings(self, conversation: Conversation) -> Json:
        endpoint, provider = self.endpoint, self.provider
        self._system = conversation.system
        self._hold(b"")
        self._always_reasoning = provider.needs_reasoning or bool(endpoint.return_reasoning)
        functions = [
            {"name": t.name, "description": t.description, "parameters": object_schema(t.schema)}
            for t in conversation.tools
        ]
        self._characters = len(self._system) + len(dump(functions))
        cached = provider.cache_control and endpoint.prompt_caching
        typed = openai.answer_format(self, conversation)
        return {
            "model": endpoint.model,
            "stream": True,
            "stream_options": {"include_usage": True} if provider.stream_options else None,
            provider.limit_field: self.max_tokens,
            "cache_control": {"type": "ephemeral"}
            if cached and claude.is_claude(endpoint.model)
            else None,
            **self._effort(),
            **openai.extras(self, conversation, fastest="fast"),
            "verbosity": openai.verbosity(self),
            "response_format": typed and {"type": "json_schema", "json_schema": typed},
            **msgspec.to_builtins(endpoint.sampling),
            "tools": [{"type": "function", "function": each} for each in functions] or None,
        }

    def warning(self, usage: Usage) -> str | None:
        # Text runs at three to five characters a token. Hosted providers refuse and never cut.
        if self.provider.catalogue or not 1000 <= usage.prompt < self._characters // 8:
            return None
        setting = _WINDOW_SETTINGS.get(self.provider.local or "", _ANY_WINDOW_SETTING)
        return (
            f"The server read {usage.prompt:,} tokens of a prompt of about "
            f"{self._characters // 4:,}, so it has probably dropped the start. Raise {setting}."
        )

    def _effort(self) -> Json:
        effort, style = self.choice.effort, self.provider.effort_style
        if effort is None or style == "none" or not openai.reasons(self.endpoint.model):
            return {}
        if style == "nested":
            return {"reasoning": {"effort": effort}}
        if style == "deepseek":
            if effort == "none":
                return {"thinking": {"type": "disabled"}}
            level = {"minimal": "low", "low": "low", "max": "max"}.get(effort, "high")
            return {"thinking": {"type": "enabled"}, "reasoning_effort": level}
        if self.provider.name not in ("openai", "azure"):  # others know only the first levels
            return {"reasoning_effort": _PLAIN_EFFORTS.get(effort, effort)}
        return {"reasoning_effort": effort}

    def user(self, content: list[Content]) -> bytes:
        if self._held:
            self._hold(_joined(self._held, self._content(content)))
            return b""
        messages = []
        if self.previous is None and self._system.strip():
            messages.append({"role": "system", "content": self._system})
        if isinstance(self.previous, ResultsEntry):
            messages += self._bridge()
        return self._open_user(messages, content)

    def _open_user(self, before: list[Json], content: list[Content]) -> bytes:
        self._hold(self._content(content))
        return self.items(*before, {"role": "user"})[:-1] + b',"content":'

    def _hold(self, content: bytes) -> None:
        self._held = content
        self.closing = content + b"}]}" if content else b"]}"

    def _bridge(self) -> list[Json]:
        """To a strict template, a user's message straight after a tool's is two in a row."""
        if not self._strict_roles:
            return []
        return [{"role": "assistant", "content": "I have the results."}]

    def _content(self, content: list[Content]) -> bytes:
        blocks = [self._block(block) for block in content]
        self._characters += sum(len(block.get("text", "")) for block in blocks)
        if all(block["type"] == "text" for block in blocks):  # every server takes a string
            return dump("\n\n".join(block["text"] for block in blocks))
        return dump(blocks)

    def _takes(self, block: Content) -> bool:
        pdf = self.provider.files and media.is_pdf(block, by_url=False)
        return self.endpoint.vision and (pdf or media.is_picture(block))

    def _block(self, block: Content) -> Json:
        if isinstance(block, Image) and self._takes(block):
            return {"type": "image_url", "image_url": {"url": media.address(block)}}
        if isinstance(block, Document) and self._takes(block):
            return {"type": "file", "file": openai.file(block)}
        return {"type": "text", "text": media.as_text(block)}

    def assistant(self, parts: list[Part]) -> bytes:
        text = "\n\n".join(part.text for part in parts if isinstance(part, Text))
        self._characters += len(text)
        message: Json = {"role": "assistant", "content": text or None}
        if self.endpoint.return_reasoning is not False:
            message |= self._reasoning([part for part in parts if isinstance(part, Thought)])
        calls = [part for part in parts if isinstance(part, Call)]
        if calls:
            encoded = message["tool_calls"] = [self._call(call) for call in calls]
            if self._signed_calls and not any(call.state for call in calls):
                encoded[0]["extra_content"] = {"google": {"thought_signature": UNSIGNED}}
        if held := self._held:
            self._hold(b"")
            return b"%b}%b" % (held, self.items(message))
        return self.items(message)

    def _reasoning(self, thoughts: list[Thought]) -> Json:
        fields: Json = {}
        for thought in thoughts:
            state = thought.state or {}
            if "details" in state:
                return {"reasoning_details": state["details"]}
            field = state.get("field")
            if field and (
                self.endpoint.return_reasoning or field in self.provider.reasoning_fields
            ):
                fields[field] = fields.get(field, "") + thought.text
        # A server that wants this field wants it on every message, even one with no reasoning.
        self._always_reasoning |= "reasoning_content" in fields
        return fields or ({"reasoning_content": ""} if self._always_reasoning else {})

    def _call(self, call: Call) -> Json:
        function = {"name": call_name(call), "arguments": dump(call.input).decode()}
        self._characters += len(function["arguments"])
        encoded = {"id": self.call_id(call), "type": "function", "function": function}
        return call.state | encoded if call.state else encoded

    def results(self, results: list[Result]) -> bytes:
        messages: list[Json] = []
        attached: list[Content] = []
        for result in results:
            id = self.call_id(result.call)
            text, attachments = media.split(result, self._takes)
            self._characters += len(text)
            messages.append({"role": "tool", "tool_call_id": id, "content": text})
            if attachments:
                attached += [Text(f"Attached to the result of call {id}:"), *attachments]
        # A tool's message holds only text, so its images follow in one from the user.
        if attached:
            return self._open_user(messages + self._bridge(), attached)
        return self.items(*messages)


def _joined(first: bytes, second: bytes) -> bytes:
    """Two encoded contents as one. Each is a string or a list of parts."""
    if first.startswith(b'"') and second.startswith(b'"'):
        return first[:-1] + _DIVIDER + second[1:]
    return b"[%b,%b]" % (_as_parts(first), _as_parts(second))


def _as_parts(content: bytes) -> bytes:
    return b'{"type":"text","text":%b}' % content if content.startswith(b'"') else content[1:-1]
