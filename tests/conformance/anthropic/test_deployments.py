"""Deployments and their runs."""

from functools import partial

import anthropic
import pytest

from tests.conformance.checks import filters_by_time, hides_archived, holds, ids, pages_through
from tests.support.chat import Chat, message, of_type, texts
from tests.support.model import Reply


async def definition(beta, label, prompt, hour):
    agent = await beta.agents.create(name=label, model="mock")
    store = await beta.memory_stores.create(name=label)
    return {
        "name": label,
        "description": f"The {label}.",
        "metadata": {label: "yes"},
        "agent": {"type": "agent", "id": agent.id, "version": 1},
        "environment_id": (await beta.environments.create(name=label)).id,
        "vault_ids": [(await beta.vaults.create(display_name=label)).id],
        "resources": [{"type": "memory_store", "memory_store_id": store.id}],
        "initial_events": [message(prompt)],
        "async_tools": {"type": "disabled"},
        "budget": {"type": "limit", "max_list_cost": {"amount": f"{hour}00", "currency": "USD"}},
        "schedule": {"type": "cron", "expression": f"0 {hour} 29 2 *", "timezone": "Asia/Tokyo"},
    }


async def test_a_deployments_life(client, beta, model):
    deployments, script = beta.deployments, model.play(Reply("Reported."))
    given = await definition(beta, "first", "Report.", hour=10)
    changes = await definition(beta, "second", script.prompt, hour=11)
    older, made = await deployments.create(**given), await deployments.create(**given)
    changed = await deployments.update(made.id, **changes)
    assert holds(made, given) and holds(changed, changes)
    assert await deployments.retrieve(made.id) == changed
    assert [each.schedule.upcoming_runs_at[0].hour for each in (made, changed)] == [1, 2]

    run = await deployments.run(made.id)
    chat = Chat(client, model, await beta.sessions.retrieve(run.session_id))
    inherited = ("agent", "environment_id", "vault_ids", "resources", "budget")
    assert holds(chat.session, {"deployment_id": made.id} | {k: changes[k] for k in inherited})
    assert texts(await chat.settled(), "agent.message") == ["Reported."]
    assert await ids(beta.sessions.list(deployment_id=made.id)) == [chat.id]

    mine = partial(deployments.list, agent_id=changes["agent"]["id"])
    assert (await deployments.pause(made.id)).paused_reason.type == "manual"
    assert (await ids(mine(status="paused")), await ids(mine(status="active"))) == ([made.id], [])
    assert (await deployments.unpause(made.id)).status == "active"
    await pages_through(deployments.list, made, older)
    await filters_by_time(mine, made, "gte", "lte")
    await hides_archived(mine, await deployments.archive(made.id))


async def test_a_run_has_a_session_or_an_error(beta):
    runs = beta.deployment_runs
    deployment = await beta.deployments.create(**await definition(beta, "runs", "Report.", hour=10))
    good = await beta.deployments.run(deployment.id)
    await beta.environments.archive(deployment.environment_id)
    bad = await beta.deployments.run(deployment.id)
    mine = partial(runs.list, deployment_id=deployment.id)

    assert (good.error, bad.session_id, bad.error.type) == (
        None,
        None,
        "environment_archived_error",
    )
    assert await runs.retrieve(bad.id) == bad
    await pages_through(mine, bad, good, trigger_type="manual")
    assert await ids(mine(has_error=False)) == [good.id]
    assert await ids(mine(trigger_type="schedule")) == []
    await filters_by_time(mine, good, "gt", "gte", "lt", "lte")


async def test_each_run_has_an_outcome_of_its_own(client, beta, model):
    grader = model.play(Reply('{"explanation": "Good.", "result": "satisfied"}'))
    rubric = await beta.files.upload(file=("rubric.md", grader.prompt.encode()))
    outcome = {"type": "user.define_outcome", "description": "Report."}
    events = {"initial_events": [outcome | {"rubric": {"type": "file", "file_id": rubric.id}}]}
    deployment = await beta.deployments.create(**await definition(beta, "a", "", hour=10) | events)
    assert await beta.deployments.update(deployment.id, **events) == deployment

    ends = []
    for _ in range(2):
        run = await beta.deployments.run(deployment.id)
        chat = Chat(client, model, await beta.sessions.retrieve(run.session_id))
        ends += of_type(await chat.settled(), "span.outcome_evaluation_end")
    assert [end.result for end in ends] == ["satisfied"] * 2
    assert ends[0].outcome_id != ends[1].outcome_id


async def test_a_budget_needs_prices(beta, own, model):
    await own.add_card("unpriced", model, prices=None)
    agent = await beta.agents.create(name="free", model="unpriced")
    given = await definition(beta, "a", "Report.", hour=10)
    deployment = await beta.deployments.create(**given)

    with pytest.raises(anthropic.BadRequestError, match="model_not_budgetable"):
        await beta.deployments.create(**given | {"agent": agent.id})
    with pytest.raises(anthropic.BadRequestError, match="model_not_budgetable"):
        await beta.deployments.update(deployment.id, agent=agent.id)
    assert not (await beta.deployments.update(deployment.id, agent=agent.id, budget=None)).budget


async def test_a_deployment_has_up_to_fifty_vaults(beta):
    vaults = [(await beta.vaults.create(display_name=str(n))).id for n in range(51)]
    given = await definition(beta, "a", "Report.", hour=10)

    assert (await beta.deployments.create(**given | {"vault_ids": vaults[1:]})).vault_ids
    with pytest.raises(anthropic.BadRequestError, match="at most 50 vaults"):
        await beta.deployments.create(**given | {"vault_ids": vaults})
