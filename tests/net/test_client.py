"""The server's own requests. Every address here is a loopback server of the test's."""

import base64

import aiohttp
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from hostler.net import addresses, hosts
from hostler.net.client import guarded_client


@pytest.fixture
async def site(monkeypatch):
    """Starts servers that redirect to `?to=`, and otherwise echo the request."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    runners = []

    async def answer(request):
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        return web.json_response({"target": request.raw_path, **request.headers})

    async def start():
        runners.append(runner := web.ServerRunner(web.Server(answer)))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner.addresses[0][1]

    yield start
    for runner in runners:
        await runner.cleanup()


async def fetch(url, *grants):
    async with guarded_client(grants) as client, client.get(url) as response:
        return await response.json()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST.", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_with_the_way_forward(site, host):
    port = await site()
    with pytest.raises(aiohttp.ClientError, match=f":{port} is not a public.*network grant"):
        await fetch(f"http://{host}:{port}/", f"127.0.0.1:{await site()}")


async def test_each_redirect_is_checked(site):
    first, second = await site(), await site()
    url = f"http://localhost:{first}/?to=http://127.0.0.1:{second}/end"

    assert (await fetch(url, "127.0.0.1"))["target"] == "/end"
    with pytest.raises(aiohttp.ClientError, match=f"127.0.0.1:{second} is not a public"):
        await fetch(url, f"localhost:{first}")


async def test_the_address_that_was_checked_is_the_one_dialled(site, monkeypatch):
    answers = [["127.0.0.1"]]

    async def resolve_once(host, port):
        return answers.pop()

    monkeypatch.setattr(addresses, "resolve", resolve_once)
    port = await site()
    assert (await fetch(f"http://wiki.test:{port}/", "127.0.0.1"))["Host"] == f"wiki.test:{port}"


async def test_hostlers_port_opens_only_by_its_number(site, monkeypatch):
    monkeypatch.setattr(addresses, "own_ports", {port := await site()})
    with pytest.raises(aiohttp.ClientError, match="is Hostler itself"):
        await fetch(f"http://127.0.0.1:{port}/", "127.0.0.1")
    assert await fetch(f"http://127.0.0.1:{port}/", f"127.0.0.1:{port}")


async def test_the_upstream_proxy_gets_public_names_and_its_credentials(site, monkeypatch):
    async def resolve_nothing(host, port):
        return []

    proxy, private = await site(), await site()
    monkeypatch.setattr(addresses, "resolve", resolve_nothing)
    monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@127.0.0.1:{proxy}")
    monkeypatch.setenv("NO_PROXY", "exempt.test")

    seen = await fetch("http://docs.test/page")
    assert seen["target"] == "http://docs.test/page"
    assert seen["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert "Proxy-Authorization" not in await fetch(f"http://127.0.0.1:{private}/", "127.0.0.1")
    for host in ("exempt.test", "wiki", "wiki.internal"):
        with pytest.raises(aiohttp.ClientError, match="does not resolve"):
            await fetch(f"http://{host}/")


@pytest.mark.parametrize(
    ("entry", "host", "matched"),
    [
        ("*.Example.com", "a.b.example.com", True),
        ("*.example.com", "example.com", False),
        ("*.example.com", "badexample.com", False),
        ("*.example.com:8443", "a.example.com", False),
        (" example.com.:443", "example.com", True),
        ("bücher.example", "xn--bcher-kva.example", True),
        ("*.0.0.1", "127.0.0.1", False),
        ("0:0::1", "::1", True),
        ("https://example.com", "example.com", False),
    ],
)
def test_patterns(entry, host, matched):
    assert hosts.matches(host, 443, [entry]) is matched


@given(st.text("aZ.:[]1é@/ \n%-", max_size=12))
def test_a_host_has_one_spelling_and_is_safe_in_a_header(text):
    try:
        parts = hosts.split(text)
    except ValueError:
        return
    assert hosts.split(written := hosts.join(*parts)) == parts
    assert written.isascii() and not set(written) & set("@/ \n%")
