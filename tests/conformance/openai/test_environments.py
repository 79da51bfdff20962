"""An environment's fields, by each way that a session can come by them; its files and events."""

import shutil
from functools import partial

import openai
import pytest

from tests.api.openai.talk import NONE, name, outline, until
from tests.conformance.checks import holds, pages_by_id, pages_from_its_end
from tests.conformance.openai.ways import (
    HOSTED,
    by_automation,
    by_request,
    encoded,
    finished,
    manual,
    zipped,
)
from tests.support.chat import eventually
from tests.support.model import Reply, bash, results_in, system_in
from tests.support.tools import require
from tests.vaults.support import variable

AGENT = {"model": "mock"}
SIZED = HOSTED | {"container_size": "small"}


async def inline(agents, prompt, recipe):
    return await by_request(agents, prompt, agent=AGENT, environment=SIZED | recipe)


async def inline_default(agents, prompt, recipe):
    return await by_request(agents, prompt, agent=AGENT | {"default_environment": SIZED | recipe})


async def saved_default(agents, prompt, recipe):
    agent = await agents.create(**AGENT, default_environment=SIZED | recipe)
    return await by_request(agents, prompt, agent_id=agent.id)


async def updated_default(agents, prompt, recipe):
    agent = await agents.create(**AGENT, default_environment=NONE)
    await agents.update(agent.id, default_environment=SIZED | recipe)
    return await by_request(agents, prompt, agent_id=agent.id)


async def template(agents, prompt, recipe):
    made = await agents.environments.templates.create(**recipe)
    environment = HOSTED | {"environment_template_id": made.id}
    return await by_request(agents, prompt, agent=AGENT, environment=environment)


async def updated_template(agents, prompt, recipe):
    made = await agents.environments.templates.create()
    await agents.environments.templates.update(made.id, **recipe)
    return await prewarmed(agents, prompt, {"environment_template_id": made.id})


async def prewarmed(agents, prompt, recipe):
    made = await agents.environments.create(environment=HOSTED | recipe)
    environment = HOSTED | {"environment_id": made.id}
    return await by_request(agents, prompt, agent=AGENT, environment=environment)


async def scheduled(agents, prompt, recipe):
    agent = await agents.create(**AGENT)
    return await by_automation(agents, prompt, agent_id=agent.id, environment=HOSTED | recipe)


WAYS = [inline, inline_default, saved_default, updated_default]
WAYS += [template, updated_template, prewarmed, scheduled]


@pytest.mark.parametrize("way", WAYS)
async def test_every_field_shows_in_the_sandbox(client, agents, model, world, way):
    for program in ("pip3", "npm"):
        require(shutil.which(program, path="/usr/local/bin:/usr/bin"), program)
    packages = {"python": [f"{world.index.url}/wheels/tally-1.0-py3-none-any.whl"]}
    packages["npm"] = [f"{world.index.url}/count.tgz"]
    upload = await client.files.create(file=("a.txt", b"uploaded "), purpose="user_data")
    skill = await client.skills.create(files=[("shoeing/SKILL.md", manual("shoeing"))])
    own_skill = {"path": "/workspace/lore/mucking/SKILL.md", "data": encoded(manual("mucking"))}
    recipe = {
        "capability_directories": ["/workspace/lore"],
        "desktop": {"enabled": False},
        "env": {"YARD": "north"},
        "files": [
            {"type": "file_id", "file_id": upload.id, "path": "/workspace/a.txt"},
            {"type": "inline", "data": encoded(b"inline "), "path": "/workspace/b.txt"},
            {"type": "inline", **own_skill},
        ],
        "network": {
            "access": "restricted",
            "allowed_domains": ["a.example"],
            "blocked_domains": [],
        },
        "packages": packages | {"system": []},
        "plugins": [],
        "setup_commands": [{"command": "pwd > /workspace/c.txt", "cwd": "/tmp"}],
        "skills": [
            {"type": "skill_reference", "skill_id": skill.id, "version": "1"},
            {
                "type": "inline",
                "name": "tack",
                "description": "Does a job.",
                "source": zipped("tack"),
            },
        ],
    }
    look = f"cat ?.txt; echo $YARD; tally; count; curl -s {world.provider.plain_url}/echo"
    script = model.play(bash(look), Reply("Done."))
    session = await way(agents, script.prompt, recipe)
    await finished(agents, session)

    (printed,) = results_in(script.requests[-1])
    assert printed.startswith("uploaded inline /tmp\nnorth\ntally 1.0\ncount runs")
    assert "You said" not in printed
    assert all(name in system_in(script.requests[0]) for name in ("shoeing", "tack", "mucking"))
    assert session.environment.network.allowed_domains == ["a.example"]


async def test_a_default_of_no_environment(agents, model):
    agent = await agents.create(**AGENT, default_environment=HOSTED)
    await agents.update(agent.id, default_environment=NONE)
    for given in ({"agent_id": agent.id}, {"agent": AGENT | {"default_environment": NONE}}):
        session = await by_request(agents, model.play(Reply("Done.")).prompt, **given)
        assert session.environment.type == "none"


async def test_a_templates_life(agents):
    templates = agents.environments.templates
    older, newer = await templates.create(name="one"), await templates.create()
    changed = await templates.update(newer.id, name="two")

    assert (older.name, changed.name) == ("one", "two")
    assert await templates.retrieve(newer.id) == changed
    await pages_by_id(templates.list, older, newer)
    assert (await templates.delete(newer.id)).deleted
    with pytest.raises(openai.NotFoundError):
        await templates.retrieve(newer.id)


async def test_a_prewarmed_environment_takes_files_and_vaults(client, agents, model):
    environments, vault = agents.environments, await agents.vaults.create()
    await agents.vaults.credentials.create(vault.id, name="key", auth=variable())
    older = await environments.create(environment=HOSTED)
    once = {"environment": HOSTED, "vault_ids": [vault.id], "idempotency_key": vault.id}
    made = await environments.create(**once)
    assert (await environments.create(**once)).id == made.id
    await pages_by_id(partial(environments.list, type="openai_hosted"), older, made)

    async def is_up():
        return (await environments.retrieve(made.id)).status in ("ready", "connected")

    await eventually(is_up)
    upload = await client.files.create(file=("a", b"one"), purpose="user_data")
    add = partial(environments.files.create, made.id)
    await add(type="file_id", file_id=upload.id, path="/workspace/in/a")
    await add(type="inline", data=encoded(b"two"), path="/workspace/in/b")
    await add(type="inline", data=encoded(b"other"), path="/workspace/c")
    listing = partial(environments.files.list, made.id, path="/workspace/in", order="asc", limit=1)
    first = await listing()
    second = await listing(page=first.next)
    assert [one.path[-4:] for one in (*first.data, *second.data)] == ["in/a", "in/b"]
    assert not second.has_more

    script = model.play(bash("cat in/*; echo $API_TOKEN"), Reply("Done."))
    environment = HOSTED | {"environment_id": made.id}
    await finished(
        agents, await by_request(agents, script.prompt, agent=AGENT, environment=environment)
    )
    assert results_in(script.requests[-1])[0].startswith("onetwohostler_secret_")


async def test_artifacts(agents, model):
    script = model.play(bash("mkdir -p outputs; cd outputs; echo 1 >a; echo 2 >b"), Reply("Done."))
    stream = await by_request(agents, script.prompt, agent=AGENT, environment=HOSTED, stream=True)
    events = [event async for event in stream]
    session, artifacts = events[0].session, agents.sessions.artifacts
    listing = partial(artifacts.list, session.id, environment_id=session.environment.id)
    by_name = {one.path: one async for one in listing()}
    one, within = by_name["/workspace/outputs/a"], {"session_id": session.id}

    starting = [f"environment.{step}" for step in ("pending", "ready", "connected")]
    assert outline(events)[:5] == ["created", *starting, "turn.created"]
    await pages_from_its_end(listing)
    assert (await listing(environment_id="env_other")).data == []
    assert await artifacts.retrieve(one.id, **within) == one
    assert (await artifacts.content(one.id, **within)).content == b"1\n"
    assert (await artifacts.delete(one.id, **within)).deleted
    assert len((await listing()).data) == 1


async def test_a_setup_command_that_fails_fails_the_session(agents):
    environment = HOSTED | {"setup_commands": [{"command": "exit 3"}]}
    stream = await by_request(agents, "Go.", agent=AGENT, environment=environment, stream=True)
    events = await until(stream, "failed")

    assert [*map(name, events[-3:])] == ["environment.failed", "error", "failed"]


async def test_a_self_hosted_environment_waits_for_its_worker(agents):
    environment = {"type": "self_hosted", "workspace_directory": "/workspace"}
    environment["capability_directories"] = []
    session = await agents.sessions.create(agent=AGENT, environment=environment)

    assert holds(session.environment, environment)
    assert (await agents.environments.retrieve(session.environment.id)).status == "pending"
