"""Threads have kits of their own, over one sandbox."""

import secrets

from tests.memory.support import Store, there
from tests.skills.making import skill_md, warnings
from tests.support.chat import TOOLSET, Chat
from tests.support.model import Reply, bash, results_in, system_in
from tests.support.scripts import call
from tests.teams.test_threads import delegate, heard, once_heard


def led(*agents):
    return {"type": "coordinator", "agents": [agent.id for agent in agents]}


async def run(chat, opening, *reports):
    script = chat.mock.play(opening, *[once_heard(*reports)] * (len(reports) + 1))
    await chat.turn(script.prompt)
    return script


async def skilled(client, **header):
    """A skill, and a worker that has its first version."""
    name = f"greet-{secrets.token_hex(4)}"
    files = [(f"{name}/SKILL.md", skill_md(name, **header).encode())]
    files += [(f"{name}/{n}.txt", b"x") for n in range(300)]
    skill = {"type": "custom", "skill_id": (await client.beta.skills.create(files=files)).id}
    worker = await client.beta.agents.create(
        name="worker", model="mock", tools=[TOOLSET], skills=[skill | {"version": "1"}]
    )
    return name, skill, worker


async def test_threads_that_start_together_put_a_skill_in_place_once(client, new_chat, model):
    name, _, worker = await skilled(client, triggers="[salute]")
    chat = await new_chat(multiagent=led(worker))
    look = bash(f"stat -c %i.%W skills/{name}; ls skills/{name} | wc -l")
    children = [model.play(look, Reply(f"Ready {n}.")) for n in range(6)]
    children[0].prompt += " Then salute."
    await run(chat, delegate(*children), *(f"Ready {n}." for n in range(6)))

    (seen,) = {results_in(child.requests[-1])[0] for child in children}
    assert (seen.split()[1], await warnings(chat)) == ("301", [])
    assert ["Say hello." in heard(child.requests[0]) for child in children[:2]] == [True, False]


async def test_each_thread_has_its_own_version_of_a_skill(client, new_chat, model):
    name, skill, worker = await skilled(client)
    newer = (f"{name}/SKILL.md", skill_md(name, body="Say howdy.").encode())
    await client.beta.skills.versions.create(skill["skill_id"], files=[newer])
    chat = await new_chat(multiagent=led(worker), skills=[skill])

    def read(request):
        return call("read", file_path=system_in(request).split("people. (")[1].split(")")[0])

    child = model.play(read, Reply("Ready."))

    def wait_then_read(request):
        if len(results_in(request)) == 3:
            return Reply("Done.")
        return once_heard("Ready.", then=read(request))(request)

    script = model.play(read, delegate(child), *[wait_then_read] * 3)
    await chat.turn(script.prompt)

    assert "Say hello." in results_in(child.requests[-1])[0]
    assert "Say howdy." in results_in(script.requests[-1])[2]


async def test_every_thread_hears_what_became_of_a_memory(client, model, worker):
    store = await Store.create(client)
    agent = await client.beta.agents.create(
        name="lead", model="mock", tools=[TOOLSET], multiagent=led(worker)
    )
    environment = await client.beta.environments.create(name="tests")
    session = await client.beta.sessions.create(
        agent=agent.id, environment_id=environment.id, resources=[store.resource]
    )
    chat = await Chat(client, model, session).watch()
    # Its call is still open when the other thread's step finds the file.
    writer = model.play(
        there("ln -s x bad; touch /tmp/made; until [ -e /tmp/go ]; do sleep 0.02; done"),
        Reply("Ready 1."),
    )
    other = model.play(
        there("echo kept >good; until [ -e /tmp/made ]; do sleep 0.02; done"),
        bash("touch /tmp/go"),
        Reply("Ready 2."),
    )
    await run(chat, delegate(writer, other), "Ready 1.", "Ready 2.")
    await chat.close()

    assert "team-notes/bad" in heard(writer.requests[-1])
    assert (len(await warnings(chat)), await store.texts()) == (1, {"/good": "kept\n"})


async def test_a_made_up_helper_recalls_from_its_makers_store(new_chat, model):
    team = {"type": "multiagent_20261001", "subagents": {"type": "enabled"}}
    chat = await new_chat(multiagent=team, oma={"recall": {"at_start": True}})
    await chat.play(call("memory_save", content="The kiln is in Delft."), Reply("Saved."))
    child = model.play(call("memory_save", content="The glaze is blue."), Reply("Ready."))
    child.prompt += " Where is the kiln?"
    await run(chat, delegate(child, agent="aide", instructions="Help."), "Ready.")
    script, _ = await chat.play(call("memory_recall", query="glaze"), Reply("Done."))

    assert "Delft" in heard(child.requests[0])
    assert "blue" in results_in(script.requests[-1])[-1]
