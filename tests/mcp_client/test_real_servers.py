"""Servers that others wrote: the protocol's reference servers, and one on the Python SDK."""

import asyncio
import os
import shutil
import socket
from pathlib import Path

import pytest

from tests.mcp_client.support import errors, toolset, use
from tests.support.chat import TOOLSET, eventually, of_type, texts
from tests.support.model import Reply, bash, images_in, results_in, tools_in
from tests.support.tools import OTHER_SDKS, require, run

HERE = Path(__file__).parent
MODULES = OTHER_SDKS / "mcp" / "node_modules"
EVERYTHING, FILESYSTEM = (
    f"@modelcontextprotocol/server-{name}/dist/index.js" for name in ("everything", "filesystem")
)
RESULT, DONE = "agent.mcp_tool_result", Reply("Done.")


def stdio(script, **fields):
    return {"type": "stdio", "command": "sh", "args": ["-c", script]} | fields


@pytest.fixture
async def node():
    """Starts a server on loopback, and returns its origin."""
    require(MODULES.exists() and shutil.which("node"), "Node.js with the reference MCP servers")
    started = []

    async def start(*words):
        process = await asyncio.create_subprocess_exec(
            *("node", "--import", HERE / "on_loopback.mjs", *words),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | {"NODE_PATH": str(MODULES)},
        )
        started.append(process)
        while not (line := await process.stdout.readline()).startswith(b"port "):
            assert line
        return f"http://127.0.0.1:{int(line[5:])}"

    yield start
    for process in started:
        process.kill()
        await process.wait()


async def test_reference_servers_over_http_and_sse(talk, node, tmp_path):
    (tmp_path / "note.txt").write_text("From the disk")
    http, sse, files = await asyncio.gather(
        node(MODULES / EVERYTHING, "streamableHttp"),
        node(MODULES / EVERYTHING, "sse"),
        node(HERE / "bridge.cjs", MODULES / FILESYSTEM, tmp_path),
    )
    chat = await talk({"http": f"{http}/mcp", "sse": f"{sse}/sse", "files": files})
    script, turn = await chat.play(
        use("mcp__http__get-sum", a=2, b=40),
        use("mcp__sse__echo", message="héllo"),
        use("mcp__files__read_text_file", path=str(tmp_path / "note.txt")),
        use("mcp__sse__get-tiny-image"),
        use("mcp__http__get-structured-content", location="Chicago"),
        DONE,
    )

    total, echo, note, _, weather = results_in(script.requests[-1])
    assert not errors(turn) and "42" in total and (echo, note) == ("Echo: héllo", "From the disk")
    assert images_in(script.requests[-1]) == 1 and weather.count("temperature") == 1


async def test_reference_servers_in_the_sandbox(api, talk, node, tmp_path):
    require(
        Path("/usr/bin/node").exists() or Path("/usr/local/bin/node").exists(), "System Node.js"
    )
    unused = [f"--exclude=*.{ending}" for ending in ("map", "ts", "cts", "mts", "md")]
    await run(
        "tar", "cf", packed := tmp_path / "servers.tar", *unused, "-C", MODULES.parent, MODULES.name
    )
    upload = await api.beta.files.upload(file=packed)
    vault = await api.beta.vaults.create(display_name="Tests")
    auth = {"type": "environment_variable", "secret_name": "TOKEN", "secret_value": "a-FAKE-token"}
    auth["networking"] = {"type": "limited", "allowed_hosts": ["api.example.com"]}
    await api.beta.vaults.credentials.create(vault.id, auth=auth)
    unpack = (
        "flock /tmp/lock sh -c 'test -d /tmp/node_modules || "
        "tar xf /mnt/session/uploads/servers.tar -C /tmp' && exec node /tmp/node_modules/"
    )
    servers = {
        "all": stdio(unpack + EVERYTHING, env={"SERVICE_KEY": "${TOKEN}"}),
        "files": stdio(f"{unpack}{FILESYSTEM} /workspace"),
    }
    mount = {"type": "file", "file_id": upload.id, "mount_path": "/servers.tar"}
    chat = await talk(
        servers,
        tools=[TOOLSET, *map(toolset, servers)],
        session={"vault_ids": [vault.id], "resources": [mount]},
    )
    script, turn = await chat.play(
        use("mcp__files__write_file", path="/workspace/made.txt", content="By MCP"),
        bash("cat made.txt; kill $(grep -l 'server-[f]ilesystem' /proc/*/cmdline | cut -d/ -f3)"),
        use("mcp__all__get-env"),
        DONE,
    )

    _, made, variables = results_in(script.requests[-1])
    assert not errors(turn) and made == "By MCP"
    assert '"SERVICE_KEY": "hostler_secret_' in variables and "/home/agent" in variables
    assert "masked" not in variables and "HOSTLER_API_KEY" not in variables
    _, turn = await chat.play(use("mcp__files__read_text_file", path="/workspace/made.txt"), DONE)
    assert texts(turn, RESULT) == ["By MCP"] and not errors(turn)


async def test_a_command_that_fails_says_why(talk):
    servers = {
        "exits": stdio("echo Starting; echo No config >&2; exit 3"),
        "missing": {"type": "stdio", "command": "no-such-program"},
        "silent": stdio("exec sleep 987", start_seconds=0.3),
        "floods": stdio("exec cat /dev/zero"),
        "unset": stdio("true", env={"KEY": "${NOWHERE}"}),
    }
    chat = await talk(servers)
    _, turn = await chat.play(DONE)

    said = {e.error.mcp_server_name: e.error.message for e in of_type(turn, "session.error")}
    assert "status 3" in said["exits"] and "No config" in said["exits"]
    assert "no-such-program" in said["missing"] and "within 0.3 s" in said["silent"]
    assert "environment's packages" in said["missing"] and "packages" not in said["exits"]
    assert "over 32 MB" in said["floods"] and "NOWHERE" in said["unset"]

    async def ended():
        return "sleep 987" not in str(await chat.oma("/processes"))

    await eventually(ended)


async def test_a_server_of_the_newest_protocol(talk):
    import uvicorn
    from mcp.server.mcpserver import Context, MCPServer

    service = MCPServer("modern", log_level="ERROR")

    @service.tool()
    async def grow(context: Context) -> str:
        service.add_tool(lambda: "here", name="grown")
        await context.notify_tools_changed()
        await asyncio.sleep(0.1)  # the news takes another connection
        return context.request_context.protocol_version

    config = uvicorn.Config(
        service.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task((server := uvicorn.Server(config)).serve([listener]))
        try:
            chat = await talk({"s": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"})
            script, turn = await chat.play(use("mcp__s__grow"), use("mcp__s__grown"), DONE)
        finally:
            server.should_exit = True
            await serving

    assert texts(turn, RESULT) == ["2026-07-28", "here"]
    assert [len(tools_in(request)) for request in script.requests] == [1, 2, 2]
