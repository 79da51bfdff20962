"""Providers, as data over a few dialects, and the checks on a card that names one."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from hostler.core.cards import Endpoint
from hostler.core.errors import Invalid
from hostler.core.limits import too_deep
from hostler.models import scripted
from hostler.net import addresses

LocalServer = Literal["ollama", "lmstudio", "vllm", "llamacpp"]
LMSTUDIO_WINDOW = 131072  # asked for when the card names none
AZURE_DEPLOYMENTS = "/openai/deployments/"


class Provider(Struct, frozen=True):
    """A package adds one by naming it in the entry-point group `hostler.providers`."""

    name: str
    dialects: tuple[str, ...]  # the first is the default; "module:Class" names one of your own
    base_url: str | None = None  # None: the card has to give one
    api_path: str = ""  # added to a base URL that has no path
    key_header: str | None = None  # None: the dialect's usual one
    catalogue: str | None = None  # its id in genai-prices; None: go by the model's name
    local: LocalServer | None = None  # can be asked which window it has loaded
    # How it differs within OpenAI's dialects.
    limit_field: str = "max_tokens"
    effort_style: Literal["flat", "nested", "deepseek", "none"] = "flat"
    reasoning_fields: tuple[str, ...] = ("reasoning_content",)  # those that it wants back
    needs_reasoning: bool = False  # refuses an assistant message without `reasoning_content`
    stream_options: bool = True
    files: bool = False  # takes PDFs
    openai_extras: bool = False  # takes service tiers and cache keys
    cache_control: bool = False  # passes Anthropic's cache marker on


_CHAT = ("chat", "responses")
_EITHER_FIELD = ("reasoning_content", "reasoning")


def _local(name: LocalServer, port: int) -> Provider:
    url = f"http://127.0.0.1:{port}"
    return Provider(name, _CHAT, url, api_path="/v1", local=name, reasoning_fields=_EITHER_FIELD)


_OPENAI = Provider(
    "openai",
    ("responses", "chat"),
    "https://api.openai.com/v1",
    catalogue="openai",
    limit_field="max_completion_tokens",
    files=True,
    openai_extras=True,
)
_BUILT_IN = (
    Provider("anthropic", ("anthropic",), "https://api.anthropic.com", catalogue="anthropic"),
    Provider("anthropic-compatible", ("anthropic",)),
    _OPENAI,
    Provider("openai-compatible", _CHAT),
    replace(
        _OPENAI,
        name="azure",
        base_url=None,
        api_path="/openai/v1",
        key_header="api-key",
        catalogue="azure",
        openai_extras=False,
    ),
    Provider(
        "gemini", ("gemini",), "https://generativelanguage.googleapis.com", catalogue="google"
    ),
    Provider(
        "bedrock", ("bedrock",), "https://bedrock-runtime.us-east-1.amazonaws.com", catalogue="aws"
    ),
    Provider(
        "deepseek",
        ("chat",),
        "https://api.deepseek.com",
        catalogue="deepseek",
        effort_style="deepseek",
        needs_reasoning=True,
    ),
    Provider(
        "openrouter",
        ("chat",),
        "https://openrouter.ai/api/v1",
        catalogue="openrouter",
        effort_style="nested",
        reasoning_fields=_EITHER_FIELD,
        files=True,
        cache_control=True,
    ),
    Provider(
        "mistral",
        ("chat",),
        "https://api.mistral.ai/v1",
        api_path="/v1",
        catalogue="mistral",
        effort_style="none",
        reasoning_fields=(),
        stream_options=False,
    ),
    _local("ollama", 11434),
    _local("lmstudio", 1234),
    _local("vllm", 8000),
    _local("llamacpp", 8080),
    Provider(scripted.NAME, (scripted.NAME,)),  # ModelClient plays it, without HTTP
)
PROVIDERS = {provider.name: provider for provider in _BUILT_IN}
_BY_HOST = {urlsplit(p.base_url).hostname: p for p in _BUILT_IN if p.base_url and not p.local}
_ALIASES = {
    "ant": "anthropic",
    "ant-compatible": "anthropic-compatible",
    "oai": "openai",
    "oai-compatible": "openai-compatible",
    "azure-openai": "azure",
    "google": "gemini",
    "amazon-bedrock": "bedrock",
    "aws": "bedrock",
    "lm-studio": "lmstudio",
    "llama.cpp": "llamacpp",
    "llama-cpp": "llamacpp",
}

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
_HEADER_VALUE = re.compile(r"[ -~]{0,8192}")
_FRAMING_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}
_FIXED_FIELDS = {"model", "messages", "input", "contents", "stream", "tools"}


@cache
def _installed(name: str) -> Provider:
    from importlib.metadata import entry_points  # slow, and needed only for an unknown name

    points = entry_points(group="hostler.providers")
    if name not in points.names:
        known = ", ".join([*PROVIDERS, *sorted(points.names)])
        raise Invalid(f"Unknown provider {name[:64]!r}. Use one of: {known}.", param="provider")
    provider: Provider = points[name].load()
    return replace(provider, name=name)


def find_provider(name: str) -> Provider:
    spelling = name.strip().lower().replace("_", "-")
    return PROVIDERS.get(_ALIASES.get(spelling, spelling)) or _installed(name)


def provider_of(endpoint: Endpoint) -> Provider:
    """A "compatible" card aimed at a provider that we know gets that provider's rules."""
    provider = find_provider(endpoint.provider)
    known = _BY_HOST.get(_host(endpoint.base_url))
    if known and provider.name.endswith("-compatible") and provider.dialects[0] in known.dialects:
        return replace(known, dialects=provider.dialects)
    return provider


def base_url_of(endpoint: Endpoint) -> str:
    provider = provider_of(endpoint)
    url = (endpoint.base_url or provider.base_url or "").rstrip("/")
    if provider.name == "azure" and url.endswith("/openai"):  # its SDK's own base URL
        return f"{url}/v1"
    return url if urlsplit(url).path else url + provider.api_path


def dialect_of(endpoint: Endpoint) -> str:
    if endpoint.dialect:
        return endpoint.dialect
    # Gateways that stand in for OpenAI seldom have Responses, and Azure's dated API is for chat.
    provider = provider_of(endpoint)
    if endpoint.api_version or (provider.name == "openai" and _is_gateway(endpoint.base_url)):
        return "chat"
    return provider.dialects[0]


def _host(url: str | None) -> str:
    try:
        return urlsplit(url or "").hostname or ""
    except ValueError:
        return ""


def _is_gateway(openai_url: str | None) -> bool:
    return bool(openai_url) and not _host(openai_url).endswith(".openai.com")


def is_provider_host(host: str) -> bool:
    return host in _BY_HOST


def check_endpoint(endpoint: Endpoint) -> Endpoint:
    """The endpoint in its stored form. Raises Invalid, naming the card's field."""
    provider = find_provider(endpoint.provider)
    model = endpoint.model.strip()
    if not (0 < len(model) <= 2048 and model.isprintable()):
        raise Invalid("The model's name must be 1 to 2,048 printable characters.", param="model")
    if endpoint.dialect not in (None, *provider.dialects):
        options = ", ".join(provider.dialects)
        raise Invalid(f"The dialect for {provider.name} is one of: {options}.", param="dialect")
    if endpoint.api_version and provider.name != "azure":
        raise Invalid("Only Azure takes an api_version.", param="api_version")
    base_url = _check_url(endpoint.base_url) if endpoint.base_url else None
    if (
        provider.name == "azure"
        and AZURE_DEPLOYMENTS in (base_url or "")
        and not endpoint.api_version
    ):
        raise Invalid("A base_url that names a deployment needs an api_version.", param="base_url")
    scripted.check_script(replace(endpoint, provider=provider.name))
    if not (base_url or provider.base_url or endpoint.script):
        raise Invalid(f"The provider {provider.name} needs a base_url.", param="base_url")
    _check_numbers(endpoint)
    check_headers(endpoint.headers)
    if fixed := sorted(_FIXED_FIELDS & endpoint.extra_body.keys()):
        raise Invalid(f"extra_body cannot set {', '.join(fixed)}.", param="extra_body")
    if too_deep(endpoint.extra_body):
        raise Invalid("extra_body is nested too deeply.", param="extra_body")
    return replace(endpoint, provider=provider.name, model=model, base_url=base_url)


def _check_url(url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The URL is never quoted, in case it holds a secret.
    if not usable or not re.fullmatch(r"[!-\[\]-~]{1,2048}", url):
        problem = "must be an http or https URL in ASCII, such as https://example.com/v1"
    elif "@" in parts.netloc:
        problem = "cannot hold credentials; put them in api_key or a header"
    elif "?" in url or "#" in url:
        problem = "cannot have a query or a fragment"
    else:
        return url
    raise Invalid(f"base_url {problem}.", param="base_url")


def _check_numbers(endpoint: Endpoint) -> None:
    sampling, prices = endpoint.sampling, endpoint.prices
    ranges: list[tuple[str, float | None, float, float]] = [
        ("context_window", endpoint.context_window, 1, 10**9),
        ("max_tokens", endpoint.max_tokens, 1, 10**9),
        ("idle_timeout", endpoint.idle_timeout, 0.001, 86400),
        ("sampling.temperature", sampling.temperature, 0, 2),
        ("sampling.top_p", sampling.top_p, 0, 1),
        ("sampling.top_k", sampling.top_k, 0, 10**6),
    ]
    if prices:
        ranges += [(f"prices.{f}", getattr(prices, f), 0, 10**9) for f in prices.__struct_fields__]
    for name, value, least, most in ranges:
        if value is not None and not least <= value <= most:
            raise Invalid(f"{name} must be between {least:,} and {most:,}.", param=name)


def check_headers(headers: Mapping[str, str]) -> None:
    if len(headers) > 32:
        raise Invalid("A card may have at most 32 headers.", param="headers")
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise Invalid("A header's name has characters that HTTP forbids.", param="headers")
        if name.lower() in _FRAMING_HEADERS:
            raise Invalid(f"The header {name} cannot be set.", param="headers")
        if not _HEADER_VALUE.fullmatch(value):
            raise Invalid(f"The header {name} must be one line of ASCII.", param="headers")


def check_key(key: str) -> str:
    key = key.strip()
    if not re.fullmatch(r"[!-~]{1,8192}", key):
        raise Invalid(
            "The API key must be ASCII, with no spaces or line breaks. Copy it again.",
            param="api_key",
        )
    return key


async def check_address(endpoint: Endpoint, allow_private_hosts: Sequence[str]) -> None:
    """An early, friendly refusal. The check that counts is made on each connection."""
    parts = urlsplit(base_url_of(endpoint))
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    if endpoint.private_allowed or endpoint.script or is_provider_host(host):
        return
    granted = addresses.is_granted(host, port, allow_private_hosts)
    if not granted and await addresses.resolves_publicly(host, port) is False:
        raise Invalid(addresses.refusal(host), param="base_url")


_ENVIRONMENT_MODELS = {
    "anthropic": ["claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"],
    "openai": ["gpt-6.2-sol", "gpt-6.3-astra", "gpt-6-luna"],
}


def _in_environment(environ: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """The base URL and key of each provider that has either: a local server needs no key."""
    found = {}
    for name in _ENVIRONMENT_MODELS:
        url = environ.get(f"{name.upper()}_BASE_URL", "").strip().rstrip("/")
        key = environ.get(f"{name.upper()}_API_KEY", "").strip()
        if key or (url and not is_provider_host(_host(url))):
            found[name] = (url or None, key or None)
    return found


def from_environment(
    model_id: str, environ: Mapping[str, str]
) -> tuple[Endpoint, str | None] | None:
    """The endpoint and key for a model that has no card, if the environment offers one."""
    found = _in_environment(environ)
    if not found:
        return None
    name = "anthropic" if model_id.lower().startswith("claude") else "openai"
    name = name if name in found else next(iter(found))
    url, key = found[name]
    if name == "openai" and _is_gateway(url):
        name = "openai-compatible"
    return Endpoint(provider=name, model=model_id, base_url=url, private_allowed=True), key


def environment_models(environ: Mapping[str, str]) -> list[str]:
    """A few models worth listing, the best general default first."""
    return [model for name in _in_environment(environ) for model in _ENVIRONMENT_MODELS[name]]
