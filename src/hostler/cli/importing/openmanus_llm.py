"""One [llm] table of OpenManus as a model card."""

import re
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from hostler.cli.text import Json
from hostler.core.cards import Endpoint
from hostler.core.errors import Invalid
from hostler.models import providers

_PLACEHOLDER = re.compile(r"\byour[\W_]|[\s<>{}$]|\.\.\.|^(sk-)?x+$|^api[-_]?key$", re.IGNORECASE)
_DUMMY_KEYS = ("ollama", "lm-studio", "lmstudio", "empty", "none", "not-needed")
# OpenManus speaks OpenAI's dialect to these. We speak their own, at their usual addresses.
_HOSTS = {
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
    "api.openai.com": "openai",
}
_TYPES = {"azure": "azure", "aws": "bedrock"}
_LOCAL = {"ollama": "ollama", "lmstudio": "lmstudio", "lm-studio": "lmstudio"}


class Llm(Struct):
    model: str
    base_url: str = ""
    api_key: str = ""
    api_type: str = ""
    api_version: str = ""
    max_tokens: int | None = None
    temperature: float | None = None


class Card(Struct):
    """`left` has the reason for each key of the table that is not in the card."""

    fields: Json
    key: str | None
    needs_key: bool
    left: dict[str, str]


def card_from(table: Json) -> Card:
    """Raises Invalid, in words that never quote a key or an address."""
    try:
        llm = msgspec.convert(table, Llm, strict=False)
        provider, url, model = _address(llm)
        version = llm.api_version if provider == "azure" else ""
        left = {"api_version": "only Azure takes one"} if llm.api_version != version else {}
        if _PLACEHOLDER.search(version):
            version, left["api_version"] = "", "a placeholder, so Azure's /v1 API is used"
        fields = {
            "provider": provider,
            "model": model,
            "base_url": url,
            "api_version": version or None,
            "max_tokens": llm.max_tokens,
            "sampling": {} if llm.temperature is None else {"temperature": llm.temperature},
        }
        endpoint = providers.check_endpoint(msgspec.convert(fields, Endpoint))
    except ValueError as error:
        raise Invalid(f"{error}.".replace("`$.", "`")) from None
    fields |= {"model": endpoint.model, "base_url": endpoint.base_url}

    key = llm.api_key.strip()
    local = provider in _LOCAL.values() or key.lower() in _DUMMY_KEYS
    if provider == "bedrock":
        key, left["api_key"] = "", "OpenManus ignores it for AWS, and uses your AWS profile"
    elif _PLACEHOLDER.search(key):
        key, left["api_key"] = "", "a placeholder"
    elif key.lower() in _DUMMY_KEYS:
        key = ""
    return Card(fields, providers.check_key(key) if key else None, not (key or local), left)


def _address(llm: Llm) -> tuple[str, str | None, str]:
    """The provider, its base URL, and its name for the model."""
    url, kind = llm.base_url.strip(), llm.api_type.strip().lower()
    for name, value in (("base_url", url), ("model", llm.model.strip())):
        if re.search(r"[{<]|^YOUR_", value):
            raise Invalid(f"Its {name} is a placeholder.")
    provider = _TYPES.get(kind) or _LOCAL.get(kind) or _LOCAL.get(llm.api_key.lower())
    if provider == "azure":
        root, _, deployment = url.partition("/openai/deployments/")
        return provider, root, deployment.partition("/")[0] or llm.model
    if provider == "bedrock" and url and "://" not in url:
        url = f"https://{url}"
    if native := _HOSTS.get(urlsplit(url).hostname or ""):
        return native, None, llm.model
    return provider or ("openai-compatible" if url else "openai"), url or None, llm.model
