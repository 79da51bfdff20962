"""Which webhook events there are, and when each is sent."""

import typing

from anthropic.types.beta import BetaWebhookEventData

from tests.automation.support import deploy
from tests.outcomes.test_budgets import COSTLY, SELF, budgeted, change
from tests.support.chat import TOOLSET, custom_result, custom_tool, eventually, of_type
from tests.support.grading import Graded, define, verdict
from tests.support.model import Attempts, Call, Fault, Reply
from tests.support.scripts import call
from tests.vaults.support import oauth, variable

STARTS = ["session.pending", "session.running", "session.status_run_started"]
RESTS = ["session.idled", "session.status_idled"]


async def test_the_event_types_are_the_sdks(http):
    variants = typing.get_args(typing.get_args(BetaWebhookEventData)[0])
    theirs = {typing.get_args(each.model_fields["type"].annotation)[0] for each in variants}
    ours = (await http.get("/v1/oma/webhook_event_types")).json()["data"]

    assert len(ours) == 44
    assert ours == sorted(t for t in theirs if not t.startswith(("user_profile.", "external_")))


async def test_a_sessions_life(new_hook, new_chat, client, model):
    hook = await new_hook("session.*")
    chat = await new_chat(tools=[TOOLSET, custom_tool("ask")])
    (created,) = await hook.news()
    assert (created.type, created.id, created.session_id) == ("session.created", chat.id, chat.id)
    assert created.workspace_id == "wrkspc_default"

    asking = Reply(calls=[Call("ask", {})])
    _, turn = await chat.play(asking, Attempts(Fault(529), Reply("Done.")))
    assert await hook.types() == [*STARTS, "session.requires_action", "session.status_idled"]

    await chat.turn(custom_result(of_type(turn, "agent.custom_tool_use")[0].id, "Yes."))
    assert await hook.types() == [*STARTS, "session.status_rescheduled", *STARTS[1:], *RESTS]

    await client.beta.sessions.update(chat.id, title="Renamed")
    for _ in range(2):
        await client.beta.sessions.archive(chat.id)
    await client.beta.sessions.delete(chat.id)
    ends = ["session.archived", "session.status_terminated", "session.deleted"]
    assert await hook.types() == ["session.updated", *ends]


async def test_an_outcome_that_pauses_at_the_budget(new_hook, chat, model):
    await budgeted(chat, 10)
    hook = await new_hook("session.*")
    await chat.turn(define(Graded(model, [Reply("Done.", **COSTLY)], verdict("satisfied")).prompt))
    assert await hook.types() == [*STARTS, "session.budget_reached", "session.status_idled"]

    await change(chat, None)
    await chat.until()
    ended = "session.outcome_evaluation_ended"
    assert await hook.types() == ["session.updated", *STARTS, ended, *RESTS]


async def test_threads(new_hook, new_chat, client, model):
    hook = await new_hook("session.thread_*")
    worker = await client.beta.agents.create(name="worker", model="mock")
    chat = await new_chat(multiagent={"type": "coordinator", "agents": [worker.id]})
    task = {"agent": "worker", "message": model.play(Reply("Reported.")).prompt}
    await chat.play(Reply(calls=[Call("send_to_agent", task)]), Reply("Waiting."), Reply("Done."))
    threads = client.beta.sessions.threads
    (child,) = [one async for one in threads.list(chat.id) if one.parent_thread_id]
    await threads.archive(child.id, session_id=chat.id)
    await hook.arrived(3)

    assert [(one.type, one.id, one.session_thread_id) for one in await hook.news()] == [
        (f"session.thread_{change}", chat.id, child.id)
        for change in ("created", "idled", "terminated")
    ]


async def test_the_end_of_a_closed_threads_job_is_no_work(new_hook, new_chat, model, http):
    chat = await new_chat(multiagent=SELF, oma={"tools": ["jobs"]})
    child = model.play(call("start_job", command="sleep 300"), Reply("Started."))
    await chat.play(call("send_to_agent", agent="tester", message=child.prompt), Reply("Waiting."))
    await chat.play(call("stop_agent", thread="tester", close=True), Reply("Done."))
    hook, running = await new_hook("session.*"), (await chat.oma("/processes"))["data"]
    pid = next(each["pid"] for each in running if each["job_id"])
    await http.post(f"/v1/oma/sessions/{chat.id}/processes/{pid}/kill", json={"tree": True})
    await eventually(lambda: chat.records("job_ended"))
    await chat.client.beta.sessions.update(chat.id, title="Renamed")

    assert await hook.types() == ["session.updated"]


async def test_agents_environments_stores_and_deployments(new_hook, client, http):
    hook, beta = await new_hook(), client.beta
    deployment = await deploy(client)
    agent, environment = deployment.agent.id, deployment.environment_id
    store = (await beta.memory_stores.create(name="notes")).id
    for _ in range(2):  # what changes nothing says nothing
        await beta.agents.update(agent, name="renamed")
        await beta.environments.update(environment, name="renamed")
        await beta.deployments.update(deployment.id, name="renamed")
        await beta.deployments.pause(deployment.id)
    await beta.deployments.unpause(deployment.id)
    await http.delete(f"/openai/v1/agents/{agent}", headers={"openai-beta": "agents=v1"})
    await http.delete(f"/v1/oma/deployments/{deployment.id}")
    for kind, its_id in ((beta.environments, environment), (beta.memory_stores, store)):
        await kind.archive(its_id)
        await kind.delete(its_id)

    changes = {}
    for data in await hook.news():
        kind, change = data.type.split(".")
        changes.setdefault((kind, data.id), []).append(change)
    assert changes == {
        ("agent", agent): ["created", "updated", "archived", "deleted"],
        ("environment", environment): ["created", "updated", "archived", "deleted"],
        ("memory_store", store): ["created", "archived", "deleted"],
        ("deployment", deployment.id): [
            "created",
            "updated",
            "paused",
            "unpaused",
            "archived",
            "deleted",
        ],
    }


async def test_vaults_and_their_credentials(new_hook, client, receiver):
    hook, vaults = await new_hook("vault*"), client.beta.vaults
    receiver.answers["refuses"] = [401]
    url = f"http://{receiver.address}/refuses"
    vault = await vaults.create(display_name="Keys")
    first = await vaults.credentials.create(vault.id, auth=oauth(url, url))
    await vaults.credentials.mcp_oauth_validate(first.id, vault_id=vault.id)
    await vaults.credentials.delete(first.id, vault_id=vault.id)
    second = await vaults.credentials.create(vault.id, auth=variable())
    await vaults.archive(vault.id)
    await vaults.delete(vault.id)

    news = await hook.news()
    assert {data.vault_id for data in news} == {vault.id}
    assert [(data.type.split(".")[1], data.id) for data in news] == [
        ("created", vault.id),
        *((change, first.id) for change in ("created", "refresh_failed", "deleted")),
        ("created", second.id),
        *((change, one.id) for change in ("archived", "deleted") for one in (vault, second)),
    ]


async def test_what_is_rolled_back_is_not_announced(new_hook, http):
    hook = await new_hook()
    documents = [{"type": "agent", "fields": {"name": "planned", "model": "mock"}}]
    answer = await http.post("/v1/oma/apply", json={"documents": documents, "dry_run": True})

    assert (answer.status_code, await hook.news()) == (200, [])
