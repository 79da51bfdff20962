"""One way to drive a session through either official SDK, for tests that hold for both APIs."""

from dataclasses import dataclass

import anthropic
import httpx2
import openai

from tests.api.openai import talk
from tests.support import chat
from tests.support.chat import eventually, of_type, texts

REFUSED = (anthropic.BadRequestError, openai.BadRequestError, openai.ConflictError)
UNREACHABLE = (anthropic.APIConnectionError, openai.APIConnectionError, httpx2.TransportError)


@dataclass
class Command:
    text: str
    output: str
    succeeded: bool


@dataclass
class Story:
    """What an idle session's history says."""

    asked: list[str]
    answers: list[str]
    commands: list[Command]
    errors: list[str]
    completed: bool  # its last turn


class ThroughAnthropic:
    connect = staticmethod(lambda server: server.anthropic())

    def __init__(self, client, session):
        self.chat, self.id = chat.Chat(client, None, session), session.id

    @classmethod
    async def create(cls, client, agent_id):
        environment = await client.beta.environments.create(name="tests")
        session = await client.beta.sessions.create(agent=agent_id, environment_id=environment.id)
        return cls(client, session)

    async def say(self, text, **options):
        await self.chat.events.send(self.id, events=[chat.message(text)], **options)

    async def interrupt(self, *then):
        await self.chat.send(chat.INTERRUPT, *then)

    async def switch(self, model_id):
        await self.chat.switch(model_id)

    async def waiting_on(self):
        return (await self.chat.oma())["waiting_on"]

    async def decide(self, call, allow):
        await self.chat.send(chat.confirm(call, "allow" if allow else "deny"))

    async def give_result(self, call, text):
        await self.chat.send(chat.custom_result(call, text))

    async def stream(self):
        return await self.chat.events.stream(self.id)

    async def settled(self):
        history = await self.chat.settled()
        uses = {use.id: use.input for use in of_type(history, "agent.tool_use")}
        results = {one.tool_use_id: one for one in of_type(history, "agent.tool_result")}
        commands = [
            Command(uses[id].get("command"), "".join(b.text for b in r.content), not r.is_error)
            for id, r in results.items()
            if id in uses
        ]
        last = of_type(history[-1:], "session.status_idle")
        completed = bool(last) and last[0].stop_reason.type == "end_turn"
        assert uses.keys() <= results.keys() or not completed
        errors = [event.error.message for event in of_type(history, "session.error")]
        asked, answers = (texts(history, f"{who}.message") for who in ("user", "agent"))
        return Story(asked, answers, commands, errors, completed)


class ThroughOpenAI:
    connect = staticmethod(talk.connect)

    def __init__(self, client, session_id):
        self.sessions, self.id = client.beta.agents.sessions, session_id
        self.talk = talk.Talk(self.sessions, None, session_id)

    @classmethod
    async def create(cls, client, agent_id):
        fields = {"agent_id": agent_id, "environment": {"type": "openai_hosted"}}
        return cls(client, (await client.beta.agents.sessions.create(**fields)).id)

    async def say(self, text, **options):
        await self.talk.send(talk.message(text), **options)

    async def interrupt(self, *then):
        await self.talk.send(talk.CANCEL, *map(talk.message, then))

    async def switch(self, model_id):
        await self.sessions.update(self.id, agent={"model": model_id})

    async def waiting_on(self):
        return (await self.sessions.retrieve(self.id)).required_actions

    async def decide(self, action, allow):
        response = {"type": "mcp_tool_call", "decision": "approve" if allow else "deny"}
        request_id = getattr(action, "request_id", None) or action.call_id
        kind = "agent.session.input.mcp_approval_request_result"
        await self.talk.send({"type": kind, "request_id": request_id, "response": response})

    async def give_result(self, action, text):
        if action.type == "function_call":
            await self.talk.send(talk.result(action, text))

    async def stream(self):
        return await self.sessions.events.stream(self.id)

    async def settled(self):
        async def at_rest():
            return (await self.sessions.retrieve(self.id)).status != "in_progress"

        await eventually(at_rest)
        items, turns = await self.talk.items(limit=100), await self.talk.turns(limit=100)
        completed = bool(turns) and turns[-1].status == "completed"
        assert not (completed and any(item.status == "in_progress" for item in items))
        said = {"user": [], "assistant": []}
        for item in of_type(items, "message"):
            said[item.role].append("".join(part.text for part in item.content))
        commands = [
            Command(item.command, item.output, item.status == "completed")
            for item in of_type(items, "command_execution")
        ]
        errors = [turn.error.message for turn in turns if turn.error]
        return Story(said["user"], said["assistant"], commands, errors, completed)


APIS = {"anthropic": ThroughAnthropic, "openai": ThroughOpenAI}


async def save_agent(server, oma=None, **fields):
    """Its id, which either API can run."""
    usual = {"name": "tester", "tools": [chat.TOOLSET], "extra_body": oma and {"_oma": oma}}
    async with server.anthropic() as client:
        return (await client.beta.agents.create(**usual | fields)).id


async def records(server, session):
    """The log itself, for what one API or the other does not show."""
    found, page = [], {"next_page": None}
    async with server.http() as http:
        while not found or page["next_page"]:
            query = {"limit": 1000} | ({"page": page["next_page"]} if found else {})
            page = (await http.get(f"/v1/oma/sessions/{session.id}/events", params=query)).json()
            found += page["data"]
    return found
