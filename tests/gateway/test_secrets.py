"""A secret goes to its own hosts, and never into the sandbox."""

import asyncio
import base64
import json
import shlex
import shutil
from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from hostler.core.injections import GitLogin, Swap
from tests.sandbox.support import eventually
from tests.support.git import GitHost
from tests.support.tools import require

SECRET, HOLDER = 'real/s3cret+"&value', "placeholder_0123456789"
SWAP = Swap("vcrd_1", HOLDER, SECRET, ("API.test",))
CURL = f"curl -sS -H 'Authorization: {HOLDER}'"

pytestmark = pytest.mark.usefixtures("public")


async def test_headers_get_the_secret_for_its_host_alone(connect, site):
    agent, url = await connect(SWAP), f"https://api.test:{site.tls}"

    await agent.sh(f"{CURL} -d {HOLDER} {url}/?{HOLDER}")
    await agent.sh(f"curl -sS -u me:{HOLDER} {url}")
    await agent.sh(f"{CURL} --location-trusted {url}/redirect?to=https://other.test:{site.tls}")
    await agent.sh(f"{CURL} http://api.test:{site.plain}")
    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert site.logins == [SECRET, basic, SECRET, HOLDER, HOLDER]
    assert (site.seen[0].target, site.seen[0].body) == (f"/?{HOLDER}", HOLDER.encode())
    assert "cannot serve other.test" in await agent.out(f"{CURL} -H 'Host: other.test' {url}")
    assert len(site.seen) == 5
    trail = [each for each in await agent.trail() if each.kind == "request"]
    assert [each.credential_ids for each in trail] == [["vcrd_1"]] * 3 + [[], []]
    assert "s3cret" not in repr(trail)


async def test_npm_gets_a_secret_to_a_registry_at_an_address(connect, site):
    require(shutil.which("npm", path="/usr/local/bin:/usr/bin"), "npm")
    agent = await connect(replace(SWAP, hosts=("127.0.0.1",)), grants=["127.0.0.1"])
    at = f"//127.0.0.1:{site.tls}/"

    await agent.out(
        f"npm view x --fetch-retries=0 --registry=https:{at} --{at}:_authToken={HOLDER}"
    )
    assert site.logins == [f"Bearer {SECRET}"]


async def test_the_upstream_must_prove_its_name(connect, site):
    agent = await connect(replace(SWAP, hosts=None))

    assert "TLS with forged.test failed" in await agent.out(
        f"{CURL} https://forged.test:{site.tls}"
    )
    assert site.seen == []


async def test_a_listener_inside_gets_no_secret(connect, site):
    agent = await connect(replace(SWAP, hosts=("localhost",)), grants=["127.0.0.1"])
    listen = f"s = socket.create_server(('', {site.plain})); open('up', 'w'); c = s.accept()[0]"
    listen = f"import socket; {listen}; open('got', 'wb').write(c.recv(999))"

    await agent.sh(f"python3 -c {shlex.quote(listen)} & until [ -e up ]; do sleep .02; done")
    got = await agent.out(f"{CURL} localhost:{site.plain}; wait; cat got")
    assert f"Authorization: {HOLDER}" in got and "s3cret" not in got


async def test_bodies_get_it_in_their_own_spelling(connect, site):
    agent = await connect(replace(SWAP, in_headers=False, in_body=True))
    url = f"https://api.test:{site.tls}"

    await agent.sh(f"{CURL} -d key={HOLDER} {url}")
    await agent.sh(f"""{CURL} -H content-type:application/json -d '["{HOLDER}"]' {url}""")
    await agent.sh(f"yes {HOLDER} | head -100000 >big")
    await agent.sh(f"{CURL} -T big {url}/echo | cmp - <(echo -n {HOLDER}; cat big)")
    form, document, big = site.seen
    assert parse_qs(form.body.decode()) == {"key": [SECRET]} and "Content-Length" in form.headers
    assert json.loads(document.body) == [SECRET]
    assert big.body == f"{SECRET}\n".encode() * 100_000
    assert site.logins == [HOLDER] * 3


async def test_an_echo_becomes_the_placeholder(connect, site):
    agent, url = await connect(SWAP), f"https://api.test:{site.tls}"

    answer = await agent.out(f"{CURL} -i --compressed {url}/echo")
    assert answer.count(HOLDER) == 2 and "s3cret" not in answer
    basic = "Basic " + base64.b64encode(f"me:{HOLDER}".encode()).decode()
    assert await agent.out(f"curl -sS -u me:{HOLDER} {url}/echo") == basic
    await agent.sh(f"{CURL} --compressed {url}/packed?as=gzip >unpacked")
    assert await agent.get("unpacked") == HOLDER.encode() * 20_000
    assert "cannot be checked" in await agent.out(f"{CURL} {url}/packed?as=br")
    await agent.sh(f"{CURL} -N {url}/drip >drip & until grep -qs first drip; do sleep .02; done")
    site.go_on.set()
    assert await agent.out("wait $!; cat drip") == f"first\n{HOLDER}"


async def test_a_secret_that_no_header_can_carry_is_not_quoted(connect, site):
    agent = await connect(replace(SWAP, secret="s3cret\r\nX-More: 1"))

    answer = await agent.out(f"{CURL} https://api.test:{site.tls}")
    assert "a header cannot carry" in answer and "s3cret" not in answer and site.seen == []


async def test_rotation_reaches_an_open_connection_of_a_strict_client(connect, site):
    agent = await connect(SWAP)
    program = f"""
import http.client, os, ssl, time
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
link = http.client.HTTPSConnection("127.0.0.1", 3128, context=context)
link.set_tunnel("api.test", {site.tls})
link.connect()
link.auto_open = False
for step in "012":
    while step != "0" and not os.path.exists(step):
        time.sleep(0.01)
    link.request("GET", "/", headers={{"Authorization": "{HOLDER}"}})
    link.getresponse().read()
"""
    running = asyncio.create_task(agent.sh(f"python3 -c {shlex.quote(program)}"))
    for step, injections in ((1, [replace(SWAP, secret="rotated")]), (2, [])):
        await eventually(lambda step=step: len(site.seen) == step or running.done())
        agent.injections = injections
        await agent.put(str(step), b"")
    await running
    assert site.logins == [SECRET, "rotated", HOLDER]


@pytest.mark.parametrize("host", ["api.test", "localhost", "127.0.0.1"])
async def test_node_needs_no_proxy(connect, site, host):
    require(shutil.which("node"), "Node")
    agent = await connect(replace(SWAP, hosts=(host,)), grants=[f"{host}:{site.tls}"])
    call = f"fetch('https://{host}:{site.tls}/echo', {{headers: {{Authorization: '{HOLDER}'}}}})"
    program = shlex.quote(f"{call}.then(r => r.text()).then(console.log)")

    assert await agent.out(f"env -u https_proxy -u HTTPS_PROXY node -e {program}") == HOLDER
    assert site.logins == [SECRET]


async def test_websockets_pass(connect, site):
    agent = await connect(SWAP, grants=[f"api.test:{site.tls}"])
    program = rf"""
import socket, ssl
link = socket.create_connection(("api.test", {site.tls}))
link = ssl.create_default_context().wrap_socket(link, server_hostname="api.test").makefile("rwb")
link.write(b"GET /socket HTTP/1.1\r\nHost: api.test\r\nAuthorization: {HOLDER}\r\n"
    b"Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Extensions: permessage-deflate\r\nSec-WebSocket-Key: {"A" * 22}==\r\n\r\n")
link.flush()
while link.readline().strip():
    pass
link.write(b"\x81\x82\0\0\0\0hi")
link.flush()
print(link.read(link.read(2)[1]).decode())
"""
    assert await agent.out(f"python3 -c {shlex.quote(program)}") == "hi " + "*" * len(SECRET)
    assert site.logins == [SECRET]


async def test_git_is_signed_in_for_its_own_repository_alone(connect, authority, tmp_path):
    host = await GitHost(tmp_path / "git", authority).start()
    own, other = [await host.create(name, {"a": "1"}, "git-token") for name in ("app", "app2")]
    unlocked = await host.create("open", {"a": "1"})
    logins = (
        GitLogin("res_1", own.removesuffix(".git"), "git-token"),
        GitLogin("res_2", unlocked, ""),
    )
    agent = await connect(*logins, grants=[host.address])
    limited = await connect(*logins, grants=[host.address], allowed=[])

    assert not await agent.succeeds(f"git clone {other}")
    await agent.sh(f"curl -sS --path-as-is {own}/info/lfs/../../../app2.git/info/refs {own}/HEAD")
    assert [token for _, token in host.requests] == [None] * 3
    await limited.sh(f"git clone -q {unlocked} && git clone -q {own} && cd app")
    await limited.sh("head -c 3000000 /dev/urandom >b; git add b; git commit -qm Big; git push -q")
    assert await host.git("app", "log", "-1", "--format=%s") == "Big"
    assert "allowed_hosts" in await limited.out(f"git clone {other}")
    host.barred.add("git-token")
    assert "The token hidden-by-hostler may not" in await limited.out("git fetch")
    await host.stop()
