"""`hostler sessions`, `agents`, `models`, `keys` and `doctor`."""

import asyncio
import os
import re
from importlib.metadata import version

import pytest

from tests.cli.harness import keys_for
from tests.support.model import Attempts, Fault, Reply, bash
from tests.support.server import MODEL_KEY


@pytest.mark.long
async def test_sessions_are_listed_read_interrupted_archived_and_deleted(cli, model):
    script = model.play(bash("echo seen"), Reply("Never.", gate=asyncio.Event()))
    full = (await cli("run", "--detach", script.prompt)).out.strip()
    await script.arrived(2)
    short, status, *_ = (await cli("sessions")).out.splitlines()[1].split()
    assert (full.startswith(short), status) == (True, "running")
    await cli("sessions", "interrupt", short)
    await cli("attach", short, status=130)
    assert "status: interrupted" in (await cli("sessions", "show", short[5:])).out
    assert "└ seen" in (await cli("sessions", "log", short)).out
    assert "command: echo seen" in (await cli("sessions", "log", short, "--full")).out

    await cli("sessions", "archive", short)
    assert full not in [session["id"] for session in await cli.json("sessions")]
    assert "archived" in (await cli("sessions", "--all")).out
    assert "--yes" in (await cli("sessions", "delete", short, status=1)).err
    await cli("sessions", "-y", "delete", short)
    assert "no session" in (await cli("sessions", "show", short, status=1)).err


@pytest.mark.long
async def test_an_ambiguous_prefix_is_refused(cli):
    first = (await cli("agents", "create", "one", "--json")).json["id"]
    await cli("agents", "create", "two", "--ask", "--system", "Be brief.")
    assert "More than one" in (await cli("agents", "show", first[:8], status=1)).err
    assert "already named" in (await cli("agents", "create", "two", status=1)).err
    assert "system: Be brief." in (await cli("agents", "show", "two")).out
    await cli("agents", "archive", first[:-3])
    assert [agent["name"] for agent in await cli.json("agents")] == ["two"]


@pytest.mark.long
async def test_an_update_of_an_environment_keeps_what_is_not_given(cli):
    options = ("-e", "A=1", "--setup", "true", "--allow-host", "a.test", "--description", "Dry")
    made = await cli.json("environments", "create", "barn", *options)
    update = ("environments", "update", made["id"])

    done = await cli(*update, "--setup", "echo swept", "--name", "shed", "--json")
    assert "swept" in done.err
    oma = made["_oma"] | {"setup_commands": ["echo swept"]}
    assert done.json | {"updated_at": made["updated_at"]} == made | {"name": "shed", "_oma": oma}
    changed = await cli.json(*update, "--allow-host", "", "--setup", "", "-p", "")
    assert changed["config"]["networking"] == made["config"]["networking"] | {"allowed_hosts": []}
    assert changed["_oma"] == oma | {"setup_commands": []}
    changed = await cli.json(*update, "--any-host", "-e", "", "--image", "")
    assert (changed["config"]["networking"], "_oma" in changed) == ({"type": "unrestricted"}, False)

    await cli("environments", "create", "office", "--self-hosted")
    assert "Updated" in (await cli("environments", "update", "office", "--description", "Up")).out
    for words, refusal in {
        (): "Give something to change",
        ("--name", "office"): "already named",
        ("-p", "brew:jq"): "not a package manager",
        ("--any-host", "--allow-host", "a.test"): "not both",
        ("--setup", "exit 3"): "The build failed",
    }.items():
        assert refusal in (await cli(*update, *words, status=1)).err


@pytest.mark.long
async def test_a_card_takes_any_field_and_a_key_that_is_not_in_argv(cli, model):
    add = ("models", "add", "mine", "--provider", "anthropic", "--base-url", model.url)
    fields = ("--set", "prices={input: 1, output: 2}", "--set", "headers.X-Team=007")
    await cli(*add, *fields, "--api-key-stdin", stdin=f"{MODEL_KEY}\n")
    update = ("models", "update", "mine", "--set", "prices.output=5", "--api-key-env", "MY_KEY")
    card = await cli.json(*update, env={"MY_KEY": "sk-second-0123456789"})
    assert (card["prices"]["input"], card["prices"]["output"]) == (1, 5)

    await cli("run", "-m", "mine", (script := model.play(Reply("Hi."))).prompt)
    assert script.headers[0]["x-api-key"] == "sk-second-0123456789"
    assert script.headers[0]["x-team"] == "007"
    assert "answered" in (await cli("models", "test", "mine")).out
    assert re.search(r"mine.* anthropic +…6789", (await cli("models")).out)
    assert "no field 'colour'" in (await cli(*update[:3], "--set", "colour=1", status=1)).err
    await cli("models", "delete", "mine", "--yes")


async def test_a_key_is_printed_once_and_can_be_revoked(cli):
    key = (await cli("keys", "create", "ci", "--role", "viewer")).out.strip()
    listing = (await cli("keys")).out
    assert (key[-4:] in listing, key in listing) == (True, False)
    await cli("keys", "delete", "ci", "-y")
    assert await cli.json("keys") == []


async def test_a_table_fits_a_narrow_terminal(cli):
    await cli("run", "a long title " * 6)
    terminal = await cli.terminal("sessions", columns=50)
    assert await terminal.status() == 0
    assert max(map(len, terminal.text.splitlines())) <= 50
    assert "a long title" in terminal.text


async def test_version_and_completion(fresh):
    assert (await fresh("--version")).out == f"hostler {version('hostler')}\n"
    asked = {"COMP_WORDS": "hostler sessions in", "COMP_CWORD": "2"}
    assert (await fresh(env=asked | {"_HOSTLER_COMPLETE": "complete_bash"})).out == "interrupt\n"


@pytest.mark.parametrize("command", ["sessions", "agents", "models", "keys"])
async def test_a_quick_command_loads_nothing_heavy(cli, command):
    await cli(command)
    done = await cli(command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"\| +(\w+)", done.err))
    assert "typer" in loaded
    assert not loaded & {"sqlalchemy", "aiohttp", "prompt_toolkit", "markdown_it", "asyncio"}


async def test_doctor_passes_and_then_names_the_fix_for_a_bad_key(cli, model):
    assert "✗" not in (await cli("doctor")).out
    model.unscripted, usual = Attempts(Fault(401, "invalid x-api-key")), model.unscripted
    try:
        report = await cli.json("doctor", status=1)
    finally:
        model.unscripted = usual
    (problem,) = [check for check in report["checks"] if not check["ok"]]
    assert "_API_KEY" in problem["detail"]


async def test_doctor_works_when_no_server_could_start(fresh, model):
    fresh.data_dir.mkdir()
    (fresh.data_dir / "hostler.db").write_text("This is no database." * 100)
    out = (await fresh("doctor", env=keys_for(model) | {"PATH": "/nowhere"}, status=1)).out
    assert re.search("✗ Database: .* Restore it from a backup", out)
    assert re.search("✗ Sandbox: .*install bubblewrap", out)
    assert "✓ Model claude" in out

    (fresh.folder / "hostler.toml").write_text("prot = 1")
    assert re.search("✗ Settings: .*prot", (await fresh("doctor", status=1)).out)


async def test_listing_an_unused_directory_starts_nothing(fresh):
    assert [await fresh.json(kind) for kind in ("sessions", "agents", "keys")] == [[], [], []]
    assert not fresh.data_dir.exists()


async def test_a_server_loads_nothing_that_only_a_terminal_needs(fresh):
    with open(log := fresh.folder / "imports", "w") as imports:
        variables = {"PYTHONPROFILEIMPORTTIME": "1"}
        server = await fresh.start("serve", "--port", "0", env=variables, stderr=imports)
    assert b"is serving" in await server.stdout.readline()
    loaded = set(re.findall(r"\| +(\w+)", log.read_text()))
    assert "uvicorn" in loaded
    assert not loaded & {"typer", "pydantic", "rich", "prompt_toolkit", "yaml"}


async def test_a_reader_that_leaves_early_gets_no_complaint(cli):
    gone, ours = os.pipe()
    os.close(gone)
    process = await cli.start("agents", "presets", stdout=ours, env={"PYTHONUNBUFFERED": ""})
    os.close(ours)
    assert (await process.communicate())[1] == b""
