"""Where requests may go. Addresses other than our own loopback servers are only ever classified."""

import asyncio
import base64

import pytest
from aiohttp import web

from hostler.core.errors import Invalid
from hostler.models.client import ModelClient
from hostler.models.providers import check_address
from hostler.net import addresses
from tests.models.talk import Talk, endpoint_for
from tests.support.model import MockModel, Reply, pings

PRIVATE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.9
224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
64:ff9b::a00:1 2002:a00:1:: 2001::1 localhost 127.1"""
PUBLIC = "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808"


def test_the_address_rule():
    assert [each for each in PRIVATE.split() + PUBLIC.split() if addresses.is_public(each)] == (
        PUBLIC.split()
    )


@pytest.mark.parametrize(
    ("host", "grant", "granted"),
    [
        ("GPU.lan.", "gpu.lan", True),
        ("gpu.lan", "gpu.lan:80", True),
        ("gpu.lan", "gpu.lan:8080", False),
        ("other.gpu.lan", "gpu.lan", False),
        ("::1", "[::1]:80", True),
    ],
)
def test_a_grant_names_a_host_or_one_of_its_ports(host, grant, granted):
    assert addresses.is_granted(host, 80, [grant]) is granted


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_even_with_a_connection_open(start, mock, host):
    url = mock.url.replace("127.0.0.1", host)
    talk = start("chat", Reply("OK"), base_url=url if "[" not in host else mock.url)
    await talk.ask()
    talk.switch("chat", base_url=url, private_allowed=False)

    error = await talk.failure()
    assert not error.transient and "ALLOW_PRIVATE_HOSTS" in error.message
    assert len(talk.script.requests) == 1
    with pytest.raises(Invalid) as caught:
        await check_address(talk.endpoint, [])
    assert caught.value.param == "base_url"


async def test_the_operator_can_grant_a_private_host(mock):
    grants = [mock.url.removeprefix("http://")]
    client = ModelClient(grants)
    talk = Talk(client, mock, "chat", Reply("OK"), private_allowed=False)
    await check_address(talk.endpoint, grants)
    assert (await talk.ask()).stop == "end"
    await client.close()


async def test_look_ups_are_guarded_too(client, mock):
    endpoint = endpoint_for(mock, provider="lmstudio", private_allowed=False)
    assert "not a public address" in (await client.probe(endpoint, None)).message


@pytest.mark.parametrize(
    ("public", "exempt", "proxied"),
    [(True, "", True), (True, "127.0.0.1", False), (False, "", False)],
)
async def test_only_public_hosts_go_through_the_proxy(start, monkeypatch, public, exempt, proxied):
    async def resolves_publicly(host, port):
        return public

    proxy = MockModel()
    proxy.unscripted = Reply("Proxied")
    monkeypatch.setenv("http_proxy", await proxy.start())
    monkeypatch.setenv("no_proxy", exempt)
    monkeypatch.setattr(addresses, "resolves_publicly", resolves_publicly)
    reply = await start("chat", Reply("Direct")).ask()
    await proxy.stop()
    assert reply.parts[0].text == ("Proxied" if proxied else "Direct")


async def test_a_proxy_gets_the_whole_url_and_its_own_credentials(start, mock, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mock.url.replace("//", "//me:pass@"))
    monkeypatch.setattr(addresses, "is_public", lambda _: True)
    talk = start("chat", Reply("OK"), private_allowed=False)
    await talk.step()
    await talk.step()
    expected = f"Basic {base64.b64encode(b'me:pass').decode()}"
    assert [headers["proxy-authorization"] for headers in talk.script.headers] == [expected] * 2


async def test_there_is_no_cap_on_connections(start):
    gate = asyncio.Event()
    talk = start("chat", Reply("OK", gate=gate))
    replies = asyncio.gather(*(talk.ask() for _ in range(130)))
    await talk.script.arrived(130)
    gate.set()
    assert len(await replies) == 130


async def test_steps_share_one_connection(client, mock):
    peers = set()

    async def page(request):
        peers.add(request.transport.get_extra_info("peername"))
        return web.json_response({"data": []})

    mock.pages["/models"] = page
    talk = Talk(client, mock, "chat", Reply("OK"))
    for _ in range(3):
        await client.list_models(talk.endpoint, None)
        await talk.step()
    assert len(peers) == 1


async def test_a_server_that_is_gone_is_a_transient_error(start, mock):
    talk = start("chat", Reply("OK"))
    await talk.ask()
    await mock.stop()
    assert (await talk.failure()).kind == "connection"
    await mock.start()


async def test_closing_the_client_ends_its_calls(start, client):
    talk = start("chat", pings())
    call = asyncio.create_task(talk.failure())
    await talk.script.arrived()
    await client.close()
    assert (await call).kind == "connection"
