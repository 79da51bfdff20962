"""Files as session resources."""

import asyncio

import anthropic
import pytest

from tests.files.talk import fork, shell
from tests.support.chat import texts, types
from tests.support.model import Reply, bash, user_texts_in

UPLOADS = "/mnt/session/uploads"


@pytest.fixture
async def data(client):
    file = await client.files.upload(file=("data.csv", b"a,b\n"))
    return {"type": "file", "file_id": file.id}


async def test_files_are_mounted_read_only_under_uploads(client, chat_with, data):
    given = [None, "plain.csv", "/rooted.csv", f"{UPLOADS}/full.csv", "my files//./$x.csv"]
    names = [data["file_id"], "plain.csv", "rooted.csv", "full.csv", "my files/$x.csv"]
    chat = await chat_with(*(data | {"mount_path": path} for path in given))
    paths = [f"{UPLOADS}/{name}" for name in names]
    assert [each.mount_path for each in chat.session.resources] == paths

    copy = await client.beta.files.retrieve_metadata(chat.session.resources[0].file_id)
    assert (copy.id != data["file_id"], copy.scope.id, copy.filename) == (True, chat.id, "data.csv")
    await client.files.delete(data["file_id"])
    with pytest.raises(anthropic.BadRequestError, match="Delete its resource"):
        await client.files.delete(copy.id)

    reading = "cat " + " ".join(f"'{path}'" for path in paths)
    changing = f"cd {UPLOADS}; (echo x >plain.csv || rm -f plain.csv || echo refused) 2>/dev/null"
    script, turn = await chat.play(bash(f"{reading}; {changing}"), Reply("Done."))
    assert texts(turn, "agent.tool_result")[0].split() == ["a,b"] * 5 + ["refused"]
    assert all(path in user_texts_in(script.requests[0])[-1] for path in paths)
    assert str(await chat.still_works()).count("full.csv: a read-only file") == 1


async def test_a_file_comes_and_goes_while_the_agent_works(client, chat, data, model):
    resources, thinking = client.beta.sessions.resources, asyncio.Event()
    look = f"cat {UPLOADS}/late.csv"
    script = model.play(bash("true"), bash(look, gate=thinking), Reply("Done."))
    await chat.send(script.prompt)
    await script.arrived(2)
    added = await resources.add(chat.id, **data, mount_path="late.csv")
    thinking.set()
    turn = await chat.until()

    assert texts(turn, "agent.tool_result")[-1].strip() == "a,b"
    assert f"{UPLOADS}/late.csv" in user_texts_in(script.requests[-1])[-1]
    assert await resources.retrieve(added.id, session_id=chat.id) == added
    with pytest.raises(anthropic.BadRequestError, match="Only a repository"):
        await resources.update(added.id, session_id=chat.id, authorization_token="token")

    assert (await resources.delete(added.id, session_id=chat.id)).session_resource_id == added.id
    assert "No such file" in await shell(chat, look)
    assert "session.updated" not in types(await chat.history())
    with pytest.raises(anthropic.NotFoundError):
        await resources.retrieve(added.id, session_id=chat.id)
    with pytest.raises(anthropic.NotFoundError):
        await client.files.retrieve_metadata(added.file_id)


async def test_resources_are_listed_in_pages(client, chat_with, data):
    chat = await chat_with(*(data | {"mount_path": str(n)} for n in range(25)))
    resources = client.beta.sessions.resources
    assert (await resources.list(chat.id)).data == chat.session.resources
    assert [each async for each in resources.list(chat.id, limit=5)] == chat.session.resources


async def test_a_fork_keeps_its_files_when_its_parent_is_deleted(client, chat_with, data):
    chat = await chat_with(data | {"mount_path": "data.csv"})
    await shell(chat, "true")
    child = await fork(chat)
    await client.beta.sessions.delete(chat.id)

    assert await shell(child, f"cat {UPLOADS}/data.csv") == "a,b"
    with pytest.raises(anthropic.NotFoundError):
        await client.files.retrieve_metadata(chat.session.resources[0].file_id)
    await child.close()


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["../outputs/x"], "has `..`"),
        (["a\nb"], "control character"),
        (["/"], "must name a file"),
        (["a", f"{UPLOADS}/a"], "same path"),
        (["a/b", "a"], "is a file"),
        (["é" * 128], "255 in each"),
        (range(501), "at most 500"),
    ],
)
async def test_a_bad_path_is_refused(chat_with, data, paths, cause):
    with pytest.raises(anthropic.BadRequestError, match=cause):
        await chat_with(*(data | {"mount_path": str(path)} for path in paths))


async def test_what_cannot_be_mounted_is_refused(chat_with):
    with pytest.raises(anthropic.NotFoundError, match="no file"):
        await chat_with({"type": "file", "file_id": "file_none"})
    with pytest.raises(anthropic.NotFoundError, match="no memory store"):
        await chat_with({"type": "memory_store", "memory_store_id": "memstore_1"})
