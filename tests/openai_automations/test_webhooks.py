"""Webhook endpoints and their events, through the official SDK."""

import json

import openai
import pytest
from openai.types.webhooks import UnwrapWebhookEvent
from pydantic import TypeAdapter

from hostler.core.ids import new_id
from tests.api.openai.talk import LOOKUP, Talk, result
from tests.automation.support import WEBHOOKS, Hook, deploy
from tests.cli.harness import Cli
from tests.support.chat import eventually
from tests.support.model import Call, Reply

STRICT = TypeAdapter(UnwrapWebhookEvent)
LOOK = Reply(calls=[Call("lookup", {"q": "x"})])


class Endpoint(Hook):
    async def events(self):
        """Since the last call, verified and strictly validated."""
        await self.settled()
        sent = sorted(self.requests, key=lambda one: one.headers["webhook-id"])
        self.requests.clear()
        for one in sent:
            assert not STRICT.validate_python(json.loads(one.body)).data.model_extra
        return [self.sdk.webhooks.unwrap(one.body, one.headers, secret=self.secret) for one in sent]

    async def heard(self, kind):
        async def found():
            return [one for one in await self.events() if one.type == kind]

        return (await eventually(found))[0].data


@pytest.fixture
async def hook(sdk, host, inbox):
    hook, name, kinds = Endpoint(), new_id(), (await sdk.webhooks.event_types.list()).data
    url = f"http://{inbox.address}/{name}"
    hook.made = await sdk.webhooks.create(name="all", url=url, event_types=kinds)
    hook.sdk, hook.id, hook.secret = sdk, hook.made.id, hook.made.signing_secret
    hook.requests, hook.answers = inbox.requests[name], inbox.answers.setdefault(name, [])
    async with host.http() as hook.http:
        yield hook
    assert (await sdk.webhooks.delete(hook.id)).deleted


async def test_a_session_tells_of_each_status(hook, agents, model):
    talk = await Talk.create(agents.sessions, model)
    await talk.begin(LOOK, Reply("Done."))
    (call,) = (await talk.until("requires_action"))[-1].session.required_actions
    await talk.send(result(call))
    await talk.until()
    await talk.close()

    events = [one for one in await hook.events() if one.data.id == talk.id]
    assert [one.type.removeprefix("agent.session.") for one in events] == [
        *("created", "in_progress", "idle"),
        *("in_progress", "action_required", "in_progress", "idle"),
    ]
    assert events[0].data.environment_type == "none"
    assert events[4].data.required_action.type == "function_call"


async def test_an_async_call_can_be_answered_from_its_event(hook, agents, model):
    talk = await Talk.create(agents.sessions, model, tools=[LOOKUP | {"async": True}])
    script = await talk.begin(LOOK, Reply("Meanwhile."), Reply("Done."))
    data = await hook.heard("agent.session.async_action_requested")
    await talk.send(result(data.requested_action, "forty-two"))
    await talk.until()
    await talk.close()
    assert data.id == talk.id and "forty-two" in str(script.requests[-1])


async def test_environments_tell_of_their_fate(hook, agents):
    hosted = {"type": "openai_hosted"}
    broken = hosted | {"setup_commands": [{"command": "exit 3"}]}
    for kind, environment in ("ready", hosted), ("failed", broken):
        made = await agents.environments.create(environment=environment)
        assert (await hook.heard(f"agent.environment.{kind}")).id == made.id

    session = await agents.sessions.create(agent={"model": "mock"}, environment=broken, input="Hi.")
    data = await hook.heard("agent.session.failed")
    assert (data.id, data.environment_id) == (session.id, session.environment.id)


async def test_a_self_hosted_session_asks_for_its_worker(hook, agents):
    environment = {"type": "self_hosted", "workspace_directory": "/workspace"}
    session = await agents.sessions.create(agent={"model": "mock"}, environment=environment)
    await hook.arrived(2)
    created, waiting = [one.data for one in await hook.events() if one.data.id == session.id]
    assert created.connect.remote_url == session.environment.remote_url
    assert waiting.required_action.type == "environment_connection"


async def test_each_endpoint_keeps_its_format(hook, sdk, host, inbox):
    other = await Hook.create(hook.http, inbox, "session.created")
    assert [one.id async for one in sdk.webhooks.list()] == [hook.id]
    with pytest.raises(openai.NotFoundError):
        await sdk.webhooks.rotate_secret(other.id)
    async with host.anthropic() as client:
        deployment = await deploy(client)
        session = await client.beta.sessions.create(
            agent=deployment.agent.id, environment_id=deployment.environment_id
        )
        await client.beta.deployments.archive(deployment.id)
    assert await other.types() == ["session.created"]
    assert (await hook.heard("agent.session.created")).id == session.id
    await hook.http.delete(f"{WEBHOOKS}/{other.id}")
    changed = await hook.post(event_types=["agent.environment.*"])
    assert (changed["format"], len(changed["event_types"])) == ("openai", 4)


async def test_samples_report_the_status_and_change_nothing(hook, sdk):
    hook.answers.append(410)
    for kind in hook.made.event_types:
        assert (await sdk.webhooks.test(hook.id, event_type=kind)).status_code == 410
    assert [one.type for one in await hook.events()] == hook.made.event_types
    assert len(hook.made.event_types) == 10 and (await hook.get())["enabled"]


async def test_rotation_ends_the_old_secret_unless_it_is_kept(hook, sdk):
    for keep in (True, False):
        new = await sdk.webhooks.rotate_secret(hook.id, keep_old_secret_active_for_24_hours=keep)
        assert new.signing_secret_hint == f"whsec_...{new.signing_secret[-4:]}"
        await sdk.webhooks.test(hook.id, event_type="agent.session.idle")
        sent = hook.requests[-1]
        sdk.webhooks.unwrap(sent.body, sent.headers, secret=new.signing_secret)
        if keep:
            sdk.webhooks.unwrap(sent.body, sent.headers, secret=hook.secret)
        else:
            with pytest.raises(openai.InvalidWebhookSignatureError):
                sdk.webhooks.unwrap(sent.body, sent.headers, secret=hook.secret)
        hook.secret = new.signing_secret


async def test_an_update_enables_an_endpoint_that_was_gone(hook, sdk, agents, model):
    hook.answers.append(410)
    await (await Talk.create(agents.sessions, model)).close()
    await hook.disabled()
    hook.answers[:] = [204]
    await sdk.webhooks.update(hook.id, name="back")
    assert (await sdk.webhooks.test(hook.id, event_type="agent.session.idle")).status_code == 204


async def test_other_events_are_refused(hook, sdk):
    with pytest.raises(openai.BadRequestError) as raised:
        await sdk.webhooks.update(hook.id, event_types=["agent.session.idle", "batch.completed"])
    assert (raised.value.code, raised.value.param) == ("unsupported_feature", "event_types[1]")


async def test_the_command_makes_one_that_the_sdk_reads(sdk, agents, host, inbox, model, tmp_path):
    cli, name = Cli(tmp_path, HOSTLER_DATA_DIR=str(host.data_dir)), new_id()
    create = ("webhooks", "create", f"http://{inbox.address}/{name}", "--format", "openai")
    assert "vault.created" in (await cli(*create, "-e", "vault.created", status=1)).err
    made = await cli.json(*create, "-e", "agent.session.created")
    assert (await sdk.webhooks.retrieve(made["id"])).event_types == ["agent.session.created"]
    talk = await Talk.create(agents.sessions, model)
    await talk.close()

    async def arrived():
        return inbox.requests[name]

    (sent,) = await eventually(arrived)
    event = sdk.webhooks.unwrap(sent.body, sent.headers, secret=made["secret"])
    assert (event.type, event.data.id) == ("agent.session.created", talk.id)
    await sdk.webhooks.delete(made["id"])
