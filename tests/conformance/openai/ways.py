"""The SDK declares an agent's and an environment's fields anew for each request that takes them."""

import base64
import io
import zipfile

from tests.api.openai.talk import Talk
from tests.support.chat import eventually

HOSTED = {"type": "openai_hosted"}
FAR_OFF = 4_000_000_000
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGA"
    "WjR9awAAAABJRU5ErkJggg=="
)


def encoded(data):
    return base64.b64encode(data).decode()


def manual(name, description="Does a job."):
    return f"---\nname: {name}\ndescription: {description}\n---\nGo gently.\n".encode()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(f"{name}/SKILL.md", manual(name))
    return {"type": "base64", "media_type": "application/zip", "data": encoded(buffer.getvalue())}


def said(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


async def by_request(agents, prompt, **fields):
    return await agents.sessions.create(input=prompt, **fields)


async def by_automation(agents, prompt, **fields):
    target = {"type": "new_session", "input": [said(prompt)], **fields}
    made = await agents.automations.create(name="a", type="once", run_at=FAR_OFF, target=target)
    invocation = await agents.automations.invocations.create(made.id)
    assert invocation.status == "completed", invocation
    return await agents.sessions.retrieve(invocation.session_id)


async def finished(agents, session):
    """Its first turn, which must have completed."""

    async def ended():
        assert (error := (await agents.sessions.retrieve(session.id)).error) is None, error
        turns = await Talk(agents.sessions, None, session.id).turns()
        return turns and turns[0].completed_at and turns[0]

    turn = await eventually(ended)
    assert turn.status == "completed", turn.error
    return turn
