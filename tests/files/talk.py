from tests.support.chat import Chat, of_type, texts
from tests.support.model import Reply, bash


async def shell(chat, command, answer="Done."):
    """What a command printed, in a turn of its own."""
    _, turn = await chat.play(bash(command), Reply(answer))
    return texts(turn, "agent.tool_result")[0].strip()


def errors(events):
    return [event.error for event in of_type(events, "session.error")]


async def fork(chat, **body):
    made = await chat.client.post(f"/v1/oma/sessions/{chat.id}/fork", body=body, cast_to=object)
    session = await chat.client.beta.sessions.retrieve(made["id"])
    return await Chat(chat.client, chat.mock, session).watch()
