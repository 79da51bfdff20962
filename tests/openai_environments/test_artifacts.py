"""Staged files and artifacts, also through the SDK's helpers."""

import asyncio
import sys

import pytest
from openai import NotFoundError

from tests.api.openai.talk import CANCEL, message
from tests.openai_environments.support import HOSTED, sh
from tests.support.model import Reply, bash
from tests.support.server import KEY, clean_environment
from tests.support.tools import run
from tests.test_docs import example


async def published(agents, talk, **query):
    return [one async for one in agents.sessions.artifacts.list(talk.id, order="asc", **query)]


async def content(agents, artifact):
    found = await agents.sessions.artifacts.content(artifact.id, session_id=artifact.session_id)
    return found.content


async def test_the_manuals_program(server, model, tmp_path):
    (tmp_path / "sales.csv").write_text("10\n20\n30\n")
    total = "awk '{n += $1} END {print n}' sales.csv >outputs/total.txt"
    script = model.play(bash(total), Reply("Done."))
    program = example("docs/openai-environments.md", "python")
    variables = clean_environment(OPENAI_BASE_URL=f"{server.url}/openai/v1", OPENAI_API_KEY=KEY)

    said = await run(
        sys.executable, "-c", program, "mock", script.prompt, env=variables, cwd=tmp_path
    )
    assert said.strip() == "60"


async def test_a_folder_is_staged_and_an_artifact_downloaded(agents, model, tmp_path):
    (tmp_path / "docs/more").mkdir(parents=True)
    for name in ("docs/a.md", "docs/more/b.md", "docs/c.txt", "late.md"):
        (tmp_path / name).write_text(f"{name}\n")
    files = agents.environments.files
    prepared = await files.prepare_directory(
        tmp_path / "docs", destination="/workspace/docs", include=["**/*.md"]
    )
    session = await agents.sessions.create(
        agent={"model": "mock"}, environment=HOSTED | {"files": prepared.files}
    )
    await files.upload(session.environment.id, file=tmp_path / "late.md", path="/workspace/docs/z")
    script = model.play(bash("cat docs/*.* docs/*/* docs/z >outputs/all.md"), Reply("Done."))
    async with agents.sessions.stream(session.id, input=script.prompt) as stream:
        result = await stream.get_final_result()

    artifacts = agents.sessions.artifacts.for_result(result)
    await artifacts.download("/workspace/outputs/all.md", to=tmp_path / "all.md")
    assert (tmp_path / "all.md").read_text() == "docs/a.md\ndocs/more/b.md\nlate.md\n"


async def test_artifacts_never_change_and_outlive_the_sandbox(agents, start, client, http):
    talk, artifacts = await start(), agents.sessions.artifacts
    await sh(talk, "cd outputs; mkdir d; echo 1 >a; echo 2 >d/b; ln -s a link; cd ..")
    a, b = await published(agents, talk, limit=1)
    assert (a.path, b.path, a.size_bytes) == ("/workspace/outputs/a", "/workspace/outputs/d/b", 2)
    assert (a.turn_id, a.environment_id) == (talk.events[-2].turn.id, talk.environment.id)
    assert await artifacts.retrieve(a.id, session_id=talk.id) == a
    assert await published(agents, talk, environment_id="env_other") == []
    outputs = await client.beta.files.list(scope_id=talk.id)
    assert {one.filename for one in outputs.data} == {"a", "d/b"}

    assert (await artifacts.delete(b.id, session_id=talk.id)).deleted
    assert await sh(talk, "echo 3 >outputs/a; cat outputs/d/b") == "2"
    await sh(talk, "rm -r outputs")
    await http.post(f"/v1/oma/sessions/{talk.id}/archive")
    await http.post("/v1/oma/storage/collect")
    assert (await agents.environments.retrieve(talk.environment.id)).status == "expired"
    assert [await content(agents, one) for one in await published(agents, talk)] == [b"1\n", b"3\n"]
    for gone, session_id in ((b, talk.id), (a, (await start()).id)):
        with pytest.raises(NotFoundError):
            await artifacts.content(gone.id, session_id=session_id)


async def test_only_a_completed_turn_publishes_and_only_once(agents, start):
    talk, gate = await start(), asyncio.Event()
    script = await talk.begin(bash("echo 1 >outputs/a"), Reply("Never.", gate=asyncio.Event()))
    await script.arrived(2)
    await talk.send(CANCEL)
    await talk.until()
    assert await published(agents, talk) == []

    steps = (bash("echo 2 >outputs/b"), Reply("Done.", gate=gate), bash("echo 3 >outputs/b"))
    script = await talk.begin(*steps, Reply("Done again."))
    await script.arrived(2)
    await talk.send(message("One more thing"))
    gate.set()
    turn = (await talk.until("turn.completed"))[-1].turn
    found = await published(agents, talk)
    assert [(one.turn_id, await content(agents, one)) for one in found] == [
        (turn.id, b"1\n"),
        (turn.id, b"3\n"),
    ]


async def test_erasing_a_secret_reaches_artifacts(agents, start, http):
    talk, secret = await start(), "sk-leaked-0123456789abcdef"
    await sh(talk, f"echo {secret} >outputs/a")
    erased = await http.post(f"/v1/oma/sessions/{talk.id}/erase", json={"secret": secret})

    assert erased.status_code == 200, erased.text
    (artifact,) = await published(agents, talk)
    cleaned = await content(agents, artifact)
    assert (secret.encode() in cleaned, len(cleaned)) == (False, artifact.size_bytes)
