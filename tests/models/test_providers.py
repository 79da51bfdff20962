import subprocess
import sys
from datetime import UTC, datetime

import pytest

from hostler.core.cards import Endpoint, Prices, Sampling
from hostler.core.errors import Invalid
from hostler.models import catalogue, providers
from hostler.models.dialects import aws
from hostler.models.dialects.base import dialect_for
from hostler.models.providers import check_endpoint, check_key, environment_models, from_environment
from tests.models.talk import endpoint_for
from tests.support.model import Fault, Reply


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"provider": "ant"}, "https://api.anthropic.com/v1/messages"),
        ({"provider": "ant-compatible", "base_url": "https://a.test/v1/"}, "a.test/v1/messages"),
        ({"provider": "oai"}, "https://api.openai.com/v1/responses"),
        ({"provider": "openai", "dialect": "chat"}, "api.openai.com/v1/chat/completions"),
        ({"provider": "openai", "base_url": "https://a.test/v1"}, "a.test/v1/chat/completions"),
        ({"provider": "oai-compatible", "base_url": "https://a.test"}, "a.test/chat/completions"),
        ({"provider": "azure", "base_url": "https://a.test"}, "a.test/openai/v1/responses"),
        (
            {"provider": "azure", "base_url": "https://a.test", "api_version": "2024-10-21"},
            "a.test/openai/deployments/m/chat/completions?api-version=2024-10-21",
        ),
        ({"provider": "azure", "base_url": "https://a.test/openai"}, "a.test/openai/v1/responses"),
        (
            {"provider": "azure", "base_url": "https://a.test/openai/v1/", "api_version": "1"},
            "a.test/openai/deployments/m/chat/completions?api-version=1",
        ),
        (
            {
                "provider": "azure",
                "base_url": "https://a.test/openai/deployments/d",
                "api_version": "1",
            },
            "a.test/openai/deployments/d/chat/completions?api-version=1",
        ),
        ({"provider": "google"}, "googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse"),
        (
            {"provider": "bedrock", "model": "a:b/c"},
            "amazonaws.com/model/a%3Ab%2Fc/converse-stream",
        ),
        ({"provider": "DeepSeek"}, "https://api.deepseek.com/chat/completions"),
        ({"provider": "llama.cpp"}, ":8080/v1/chat/completions"),
    ],
)
def test_each_provider_has_its_url(fields, url):
    assert dialect_for(check_endpoint(Endpoint(**{"model": "m"} | fields))).url().endswith(url)


def test_a_compatible_card_aimed_at_a_known_provider_gets_its_rules():
    endpoint = Endpoint(provider="oai-compatible", model="m", base_url="https://api.openai.com/v1")
    assert providers.provider_of(endpoint).limit_field == "max_completion_tokens"
    assert providers.dialect_of(endpoint) == "chat"


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"provider": "nobody"}, "provider"),
        ({"provider": "openai-compatible"}, "base_url"),
        ({"model": " "}, "model"),
        ({"dialect": "gemini"}, "dialect"),
        ({"api_version": "1"}, "api_version"),
        ({"base_url": "ftp://a.test"}, "base_url"),
        ({"base_url": "https://me:hunter2@a.test"}, "base_url"),
        ({"base_url": "https://a.test/?key=hunter2"}, "base_url"),
        ({"base_url": "https://a.test/a\r\nb"}, "base_url"),
        ({"base_url": "https://a.test:99999"}, "base_url"),
        ({"base_url": "https://[a"}, "base_url"),
        ({"headers": {"Host": "a"}}, "headers"),
        ({"headers": {"A": "hunter2\n"}}, "headers"),
        ({"headers": {"A B": "c"}}, "headers"),
        ({"extra_body": {"messages": []}}, "extra_body"),
        ({"provider": "azure", "base_url": "https://a.test/openai/deployments/d"}, "base_url"),
        ({"context_window": 0}, "context_window"),
        ({"idle_timeout": float("nan")}, "idle_timeout"),
        ({"sampling": Sampling(top_p=2)}, "sampling.top_p"),
        ({"prices": Prices(-1, 1)}, "prices.input"),
    ],
)
def test_a_bad_card_names_its_field_and_quotes_no_secret(fields, param):
    with pytest.raises(Invalid) as caught:
        check_endpoint(Endpoint(**{"provider": "openai", "model": "m"} | fields))
    assert caught.value.param == param and "hunter2" not in caught.value.message


def test_a_key_is_trimmed_and_must_fit_in_a_header():
    assert check_key(" sk-1\n") == "sk-1"
    for key in ("", "sk 1", "sk-…"):
        with pytest.raises(Invalid):
            check_key(key)


BOTH = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}


@pytest.mark.parametrize(
    ("model", "environ", "dialect", "key"),
    [
        ("claude-x", BOTH, "anthropic", "a"),
        ("other", BOTH, "responses", "o"),
        ("other", {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": " "}, "anthropic", "a"),
        ("claude-x", {"OPENAI_API_KEY": "o"}, "responses", "o"),
        ("other", BOTH | {"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "responses", "o"),
        ("other", {"OPENAI_BASE_URL": "http://gpu.test/v1"}, "chat", None),
        ("other", {"OPENAI_BASE_URL": "http://[typo"}, "chat", None),
    ],
)
def test_keys_in_the_environment_give_models_with_no_card(model, environ, dialect, key):
    endpoint, found = from_environment(model, environ)
    assert (providers.dialect_of(endpoint), found, endpoint.private_allowed) == (dialect, key, True)


def test_an_empty_environment_offers_nothing():
    assert from_environment("m", {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}) is None
    assert environment_models({}) == []
    assert environment_models(BOTH)[0].startswith("claude")


async def test_a_package_can_add_a_provider(start, tmp_path, monkeypatch):
    (tmp_path / "acme_provider.py").write_text(
        "from hostler.models.providers import Provider\n"
        "ACME = Provider('acme', ('hostler.models.dialects.chat:Chat',), key_header='x-acme')\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[hostler.providers]\nacme = acme_provider:ACME\nbroken = no_such_module:X\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    talk = start("chat", Reply("OK"), provider="acme")
    await talk.ask()
    assert talk.script.headers[0]["x-acme"] == talk.key
    talk.switch("chat", provider="broken")
    assert (await talk.failure()).kind == "rejected"


def test_an_aws_signature_matches_botocores():
    url = "https://bedrock-runtime.eu-west-1.amazonaws.com/model/a%3A0/converse-stream"
    at = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
    headers = aws.sign("AKID:secret/key:token", "eu-west-1", "POST", url, b"{}", at)
    expected = "f7eb2d0cd7d4e0267cddd7204804feea6e1e5f592d27952467b2f5aa40087aa2"
    assert headers["authorization"].endswith(expected)


async def test_bedrock_signs_with_a_key_pair_and_never_sends_the_secret(start):
    talk = start("bedrock", Reply("OK"))
    talk.key = "AKID:very-secret"
    await talk.ask()
    headers = talk.script.headers[0]
    assert headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKID/")
    assert "very-secret" not in str(headers) and len(headers.getall("host")) == 1


async def test_the_catalogue_is_asked_once_for_each_model(start, client, monkeypatch):
    asked = []
    run = catalogue._run_child
    monkeypatch.setattr(catalogue, "_run_child", lambda query: asked.append(query) or run(query))
    sizes = [Reply("OK", prompt_tokens=count, output_tokens=0) for count in (100_000, 400_000)]
    talk = start("responses", *sizes, prices=None)
    small, large = [(await talk.step()).usage.cost for _ in sizes]
    facts = await client.describe(talk.endpoint)
    assert small == pytest.approx(facts.prices.input / 10) and large > 4 * small
    assert facts.context_window > 400_000

    talk.switch("chat", prices=None)
    assert [(await talk.step()).usage.cost for _ in sizes] == [None, None]
    assert (await client.describe(talk.endpoint)).context_window is None
    assert len(asked) == 2


@pytest.mark.parametrize(
    ("model", "window", "limit"),
    [("claude-opus-5-6", 10**6, 32000), ("claude-3-5-haiku", 10**6, 8192), ("local", 8000, 2000)],
)
async def test_the_default_output_limit_fits_the_model(start, client, model, window, limit):
    talk = start("anthropic", Reply("OK"), model=model, context_window=window)
    await talk.ask()
    facts = await client.describe(talk.endpoint)
    assert facts.max_tokens == talk.request["max_tokens"] == limit
    assert facts.context_window == window


@pytest.mark.parametrize(
    ("dialect", "path", "page", "window"),
    [
        ("anthropic", "/v1/models", {"data": [{"id": "m", "max_input_tokens": 9}]}, 9),
        ("chat", "/models", {"data": [{"id": "m"}, {"id": "text-embedding-3"}, 7]}, None),
        ("gemini", "/v1beta/models", {"models": [{"name": "models/m", "inputTokenLimit": 9}]}, 9),
        ("bedrock", "/foundation-models", {"modelSummaries": [{"modelId": "m"}]}, None),
    ],
)
async def test_a_providers_models_are_listed(client, mock, dialect, path, page, window):
    mock.pages = {"/inference-profiles": {}, path: page}
    [listed] = await client.list_models(endpoint_for(mock, dialect), "key")
    assert (listed.id, listed.context_window) == ("m", window)


async def test_a_probe_reports_and_does_not_raise(client, mock):
    endpoint = endpoint_for(mock, "responses")
    assert (await client.probe(endpoint, "key")).ok
    mock.unscripted = Fault(401)
    assert (await client.probe(endpoint, "key")).kind == "authentication"
    mock.unscripted = Reply(cut="pings")
    assert (await client.probe(endpoint, "key", seconds=0.05)).kind == "connection"


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, hostler.models.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "genai_prices", "importlib.metadata"} & set(loaded)
