"""Where a sandbox can go."""

import asyncio
import base64
import shlex
import shutil
from urllib.parse import urlsplit

import pytest

from hostler.net import addresses, dial
from hostler.sandbox.gateway import connection, doors, gateway
from tests.sandbox.support import eventually
from tests.support.tools import require

SERVE = (
    "python3 -m http.server {0} >/dev/null 2>&1 & until curl -s localhost:{0}; do sleep .05; done"
)


@pytest.fixture
async def greeter():
    """A service that speaks first, and answers once its caller has finished."""

    async def greet(reader, writer):
        writer.write(b"ready\n")
        writer.write((await reader.read()).upper())
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


def talk(host, port):
    return "python3 -c " + shlex.quote(
        f"import socket; s = socket.create_connection(('{host}', {port})); print(s.recv(6).decode()"
        ".strip()); s.send(b'ping'); s.shutdown(1); print(s.recv(9).decode())"
    )


async def test_requests_and_tunnels_pass_and_are_recorded(connect, site, public):
    agent = await connect()
    plain, tls = f"http://api.test:{site.plain}", f"https://api.test:{site.tls}"

    assert await agent.out(f"curl -sS '{plain}/a?key=private' {plain}/b {tls}/c") == "hello" * 3
    assert [each.target for each in site.seen] == ["/a?key=private", "/b", "/c"]
    assert "Proxy-Connection" not in site.seen[0].headers
    await eventually(lambda: trail_has(agent, 3))
    trail = await agent.trail()
    assert [(e.kind, e.host, e.port, e.method, e.path, e.verdict, e.status) for e in trail] == [
        ("request", "api.test", site.plain, "GET", "/a", "allowed", 200),
        ("request", "api.test", site.plain, "GET", "/b", "allowed", 200),
        ("tunnel", "api.test", site.tls, None, None, "allowed", None),
    ]
    assert all(each.bytes_sent > 0 < each.bytes_received for each in trail)


async def trail_has(agent, count):
    return len(await agent.trail()) == count


async def test_a_limited_network_refuses_without_a_look_up(connect, site, public, looked_up):
    agent = await connect(allowed=["*.example.test", f"api.test:{site.tls}"])

    assert await agent.out(f"curl -sS http://a.example.test:{site.plain}") == "hello"
    assert await agent.out(f"curl -sS https://api.test:{site.tls}") == "hello"
    looked_up.clear()
    for host in ("example.test", "api.test"):
        answer = await agent.out(f"curl -sS -w '%{{http_code}}' http://{host}:{site.plain}")
        assert "networking.allowed_hosts" in answer and answer.endswith("403")
    assert "403" in await agent.out(f"curl -sS https://other.test:{site.tls}")
    assert not await agent.succeeds("getent hosts leak.other.test || getent ahosts leak.other.test")
    assert (looked_up, len(site.seen)) == ([], 2)
    refused = {(e.kind, e.host) for e in await agent.trail() if e.verdict == "refused"}
    assert {("tunnel", "other.test"), ("lookup", "leak.other.test")} < refused


async def test_a_private_address_needs_a_grant_even_if_it_is_allowed(connect, site):
    agent = await connect(allowed=["api.test", "other.test"], grants=[f"api.test:{site.plain}"])

    assert await agent.out(f"curl -sS http://api.test:{site.plain}") == "hello"
    away = f"http://other.test:{site.plain}"
    answer = await agent.out(f"curl -sSL http://api.test:{site.plain}/redirect?to={away}")
    assert f"hostler network grant other.test:{site.plain}" in answer
    assert "403" in await agent.out(f"curl -sS https://api.test:{site.tls}")
    assert "network grant api.test:80" in await agent.out("curl -sS --noproxy '*' http://api.test")
    assert len(site.seen) == 2


async def test_loopback_is_the_sandboxs_own_before_it_is_the_hosts(connect, site, monkeypatch):
    monkeypatch.setattr(addresses, "own_ports", {site.tls})
    agent = await connect(grants=["127.0.0.1"])

    assert await agent.out(f"curl -sS localhost:{site.plain}") == "hello"
    assert "is Hostler itself" in await agent.out(f"curl -sS 127.0.0.1:{site.tls}")
    await agent.sh("echo mine >index.html")
    await agent.sh(SERVE.format(site.plain).replace("localhost", "--noproxy '*' localhost"))
    assert (
        await agent.out(f"curl -sS localhost:{site.plain} 127.0.0.1:{site.plain}") == "mine\nmine"
    )


async def test_a_loopback_port_in_the_setting_carries_plain_tcp(connect, greeter):
    agent = await connect(grants=[f"127.0.0.1:{greeter}"])
    limited = await connect(grants=[f"127.0.0.1:{greeter}"], allowed=["api.test"])

    assert await agent.out(talk("localhost", greeter)) == "ready\nPING"
    assert "ready" not in await limited.out(talk("localhost", greeter))


@pytest.mark.parametrize("granted", [False, True])
async def test_waiting_for_a_server_inside_works(connect, site, granted):
    agent = await connect(grants=[f"127.0.0.1:{site.tls}"] if granted else [])

    assert not await agent.succeeds(f"curl -s localhost:{site.plain}")
    await agent.sh("echo mine >index.html")
    assert "mine" in await agent.sh(SERVE.format(site.plain))
    assert site.seen == []


async def test_programs_that_ignore_the_proxy_get_out_by_name(connect, site, greeter):
    require(shutil.which("node"), "Node")
    agent = await connect(grants=[f"api.test:{site.tls}", f"db.test:{greeter}"])
    fetch = f"fetch('https://api.test:{site.tls}').then(r => r.text()).then(console.log)"

    assert (
        await agent.out(f"env -u https_proxy -u HTTPS_PROXY node -e {shlex.quote(fetch)}")
        == "hello"
    )
    assert await agent.out(talk("db.test", greeter)) == "ready\nPING"
    assert not await agent.succeeds(talk("other.test", greeter))
    assert not await agent.succeeds("getent ahosts missing.invalid")


async def test_a_likely_port_is_held_only_for_a_moment(connect, greeter, site, public, monkeypatch):
    monkeypatch.setattr(doors, "LIKELY_PORTS", (greeter, site.plain))
    monkeypatch.setattr(doors, "_LIKELY_SECONDS", 1)
    agent = await connect()
    bind = f"python3 -c \"import socket; socket.create_server(('', {site.plain}))\""

    assert await agent.out(talk("db.test", greeter)) == "ready\nPING"
    await eventually(lambda: agent.succeeds(bind))


async def test_a_granted_address_is_reached_by_its_number(connect, greeter, monkeypatch):
    connect_to, dialled = dial._connect, []

    async def on_loopback(candidates, port):
        dialled.extend(candidates)
        return await connect_to(["127.0.0.1"], port)

    monkeypatch.setattr(dial, "_connect", on_loopback)
    agent = await connect(grants=[f"192.0.2.7:{greeter}"])

    assert await agent.out(talk("192.0.2.7", greeter)) == "ready\nPING"
    assert "unreachable" in await agent.out(talk("192.0.2.8", greeter))
    assert dialled == ["192.0.2.7"]


async def test_package_hosts_come_from_the_managers(connect, site, public, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:pw@mirror.test:{site.plain}/simple")
    agent = await connect(allowed=[], packages=True, package_hosts=["extra.test"])

    for host in ("mirror.test", "extra.test"):
        assert await agent.out(f"curl -sS http://{host}:{site.plain}") == "hello"
    assert "allowed_hosts" in await agent.out(f"curl -sS http://other.test:{site.plain}")
    without = await connect(allowed=[], package_hosts=["extra.test"])
    assert "allowed_hosts" in await without.out(f"curl -sS http://extra.test:{site.plain}")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_an_upstream_proxy_is_used(connect, site, public, monkeypatch, scheme):
    heads = []

    async def copy(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        if head.startswith("CONNECT"):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", site.tls)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\nproxied")
            writer.close()

    tls = site.context if scheme == "https" else None
    async with await asyncio.start_server(proxy, "127.0.0.1", 0, ssl=tls) as server:
        url = f"{scheme}://me:pw@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("ALL_PROXY", url)
        monkeypatch.setenv("NO_PROXY", "other.test")
        agent = await connect()
        urls = f"http://far.example/a https://api.test http://other.test:{site.plain}"
        assert await agent.out(f"curl -sS {urls}") == "proxiedhellohello"
    assert [head.split()[1] for head in heads] == ["http://far.example/a", "api.test:443"]
    assert all(f"Authorization: Basic {base64.b64encode(b'me:pw').decode()}" in h for h in heads)
    assert all("Proxy-Authorization" not in each.headers for each in site.seen)


async def test_bodies_stream_both_ways_and_may_be_answered_early(connect, site, public):
    agent, url = await connect(), f"http://api.test:{site.plain}"
    await agent.sh("head -c 5000000 /dev/urandom >big")

    await agent.sh(f"curl -sS --data-binary @big {url}/echo | cmp - big")
    await agent.sh(f"curl -sS -T - {url}/echo <big | cmp - big")
    assert await agent.out(f"curl -sS --data-binary @big {url}/early") == "too much"
    assert "Content-Length: 5" in await agent.out(f"curl -sSI {url}")
    assert await agent.out(f"curl -sS --http1.0 {url} {url}") == "hellohello"


async def test_bad_requests_get_reasons(connect):
    agent = await connect()

    async def send(text):
        return await agent.out(f"(exec 5<>/dev/tcp/127.0.0.1/3128; printf {text} >&5; head -1 <&5)")

    assert "400 Bad Request. This is a proxy" in await send(r"'GET / HTTP/1.0\r\n\r\n'")
    assert "is not a port" in await send(r"'CONNECT api.test:99999 HTTP/1.0\r\n\r\n'")
    assert "not valid HTTP" in await send(r"'\0\1\2\r\n\r\n'")
    assert " 431 " in await send(r"'GET / HTTP/1.0\r\nX: %0300000d' 0")
    assert "does not resolve" in await agent.out("curl -sS http://missing.invalid")


async def test_connections_are_bounded_in_number_and_idleness(connect, site, public, monkeypatch):
    monkeypatch.setattr(gateway, "MOST_CONNECTIONS", 2)
    agent, fetch = await connect(), f"curl -sS http://api.test:{site.plain}"

    await agent.sh("exec 5<>/dev/tcp/127.0.0.1/3128 6<>/dev/tcp/127.0.0.1/3128")
    assert "Close some" in await agent.out("cat </dev/tcp/127.0.0.1/3128")
    await agent.sh("exec 5>&- 6>&-")
    assert await agent.out(fetch) == "hello"
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.05)
    assert await agent.out("cat </dev/tcp/127.0.0.1/3128") == ""


async def test_psql_reaches_a_granted_database(connect, postgresql_url):
    require(shutil.which("psql", path="/usr/bin"), "psql")
    url = postgresql_url.replace("127.0.0.1", "db.test")
    agent = await connect(grants=[f"db.test:{urlsplit(url).port}"])

    assert await agent.out(f"psql -Atc 'select 6 * 7' {url}") == "42"
