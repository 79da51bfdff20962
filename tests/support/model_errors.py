"""Errors in each provider's shape and wording."""

from tests.support.model_script import Fault, Json

# Status, message, and what else the error object holds.
OVERFLOWS: dict[str, tuple[int, str, Json]] = {
    "anthropic": (400, "prompt is too long: {sent} tokens > {limit} maximum", {}),
    "chat": (
        400,
        "This model's maximum context length is {limit} tokens. However, your messages resulted "
        "in {sent} tokens. Please reduce the length of the messages.",
        {"code": "context_length_exceeded"},
    ),
    "responses": (
        400,
        "Your input exceeds the context window of this model. Please adjust your input and try "
        "again.",
        {"code": "context_length_exceeded"},
    ),
    "gemini": (
        400,
        "The input token count ({sent}) exceeds the maximum number of tokens allowed ({limit}).",
        {},
    ),
    "bedrock": (400, "Input is too long for requested model.", {}),
    "llamacpp": (
        400,
        "request ({sent} tokens) exceeds the available context size ({limit} tokens), try "
        "increasing it",
        {"type": "exceed_context_size_error"},
    ),
    "lmstudio": (
        400,
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        {},
    ),
    "vllm": (
        400,
        "The decoder prompt (length {sent}) is longer than the maximum model length of {limit}.",
        {},
    ),
    "ollama": (400, "prompt too long; exceeded max context length by {sent} tokens", {}),
    "proxy": (413, "Request Entity Too Large", {}),
}
BAD_IMAGES = {
    "anthropic": "Could not process image",
    "chat": "You uploaded an unsupported image. Please make sure your image is valid.",
    "responses": "The image data you provided does not represent a valid image.",
    "gemini": "Unable to process input image. Please retry.",
    "bedrock": "The model returned the following errors: Could not process image",
}
_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error_body(dialect: str, status: int, message: str, extra: Json | None = None) -> Json:
    error = {"type": _TYPES.get(status, "api_error"), "message": message, **(extra or {})}
    if dialect == "anthropic":
        return {"type": "error", "error": error}
    if dialect == "gemini":
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(status, "INTERNAL")
        return {"error": {"code": status, "message": message, "status": name}}
    if dialect == "bedrock":
        return {"message": message}
    return {"error": {"param": None, "code": None, **error}}


def overflow(dialect: str, server: str | None, sent: int, limit: int) -> Fault:
    status, wording, extra = OVERFLOWS[server or dialect]
    message = wording.format(sent=sent, limit=limit)
    return Fault(status, body=error_body(dialect, status, message, extra))
