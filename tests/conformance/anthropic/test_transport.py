"""What clients rely on around the operations: error codes, retries and page sizes."""

import anthropic
import pytest


async def refusal(call):
    with pytest.raises(anthropic.APIStatusError) as caught:
        await call
    assert caught.value.request_id == caught.value.body["request_id"]
    return caught.value


async def test_errors_have_the_codes_that_choose_the_sdks_classes(beta, environment):
    upload = await beta.files.upload(file=("a", b"a"))
    closed = await beta.environments.archive((await beta.environments.create(name="a")).id)
    calls = {
        "invalid_metadata": beta.environments.create(name="a", metadata={"k" * 65: "v"}),
        "environment_archived": beta.environments.update(closed.id, name="b"),
        "invalid_config_type_change": beta.environments.update(
            environment.id, config={"type": "self_hosted"}
        ),
        "file_not_downloadable": beta.files.download(upload.id),
    }
    errors = [await refusal(call) for call in calls.values()]

    assert [error.body["error"]["details"]["error_code"] for error in errors] == list(calls)
    assert {error.status_code for error in errors} == {400}


async def test_a_lasting_conflict_is_not_retried(beta, agent):
    error = await refusal(beta.agents.update(agent.id, version=7, name="b"))

    assert (error.status_code, error.response.headers["x-should-retry"]) == (409, "false")


async def test_the_long_lists_take_a_thousand(beta, start):
    chat = await start()
    for listing in (beta.files.list, beta.skills.list, beta.deployment_runs.list):
        assert (await listing(limit=1000)).next_page is None
    for part in (beta.sessions.events, beta.sessions.threads, beta.sessions.resources):
        assert (await part.list(chat.id, limit=1000)).next_page is None


async def test_archiving_reaches_what_depends_on_it(beta, agent, environment):
    events = [{"type": "user.message", "content": [{"type": "text", "text": "Go."}]}]
    place = {"agent": agent.id, "environment_id": environment.id}
    deployment = await beta.deployments.create(name="a", initial_events=events, **place)
    session = await beta.sessions.create(**place)
    await beta.agents.archive(agent.id)
    await beta.sessions.archive(session.id)

    assert (await beta.deployments.retrieve(deployment.id)).archived_at
    assert (await refusal(beta.sessions.create(**place))).status_code == 400
    assert (await refusal(beta.sessions.events.send(session.id, events=events))).status_code == 400
