"""Files, skills and a session's resources."""

import io
import zipfile
from datetime import timedelta
from functools import partial

import anthropic
import pytest

from tests.conformance.checks import holds, ids, pages_through
from tests.support.chat import of_type, texts
from tests.support.model import Reply, bash, system_in


async def output_of(chat, command):
    _, turn = await chat.play(bash(command), Reply("Done."))
    return texts(turn, "agent.tool_result")[0].strip()


def skill_files(words):
    text = f"---\nname: greeting\ndescription: {words}\n---\nGreet."
    return [("greeting/SKILL.md", text.encode(), "text/markdown")]


async def test_a_files_life(beta, start):
    files = beta.files
    first = await files.upload(file=("a.csv", b"1,2", "text/csv"))
    second = await files.upload(file=("b.txt", b"b"), expires_in_seconds=3600)
    assert holds(first, {"filename": "a.csv", "mime_type": "text/csv", "size_bytes": 3})
    assert abs(second.expires_at - second.created_at - timedelta(hours=1)) < timedelta(seconds=1)
    assert await files.retrieve_metadata(first.id) == first
    await pages_through(files.list, second, first)
    assert await ids(files.list(ids=[first.id])) == [first.id]

    chat = await start()
    await output_of(chat, "echo made >/mnt/session/outputs/out.txt")
    (made,) = await ids(files.list(scope_id=chat.id))
    assert await (await files.download(made)).read() == b"made\n"
    assert (await files.delete(first.id)).id == first.id
    with pytest.raises(anthropic.NotFoundError):
        await files.retrieve_metadata(first.id)


async def test_files_come_and_go_in_a_session(beta, start):
    resources, uploads = beta.sessions.resources, "/mnt/session/uploads"
    file = {"type": "file", "file_id": (await beta.files.upload(file=("a", b"data"))).id}
    chat = await start(resources=[file | {"mount_path": "/first"}])
    (first,) = chat.session.resources
    second = await resources.add(chat.id, **file, mount_path="/second")

    assert await output_of(chat, f"cat {uploads}/first {uploads}/second") == "datadata"
    assert await resources.retrieve(second.id, session_id=chat.id) == second
    await pages_through(partial(resources.list, chat.id), first, second)
    assert (await resources.delete(first.id, session_id=chat.id)).id == first.id
    assert await output_of(chat, f"ls {uploads}") == "second"


async def test_repositories_are_cloned_with_their_newest_token(beta, start, outside):
    url = await outside.git.create("app", {"a": "main "}, token="right-token")
    sha = await outside.git.commit("app", {"a": "first "}, branch="old")
    await outside.git.commit("app", {"a": "second"}, branch="next")
    app = {"type": "github_repository", "url": url}
    old = app | {"mount_path": "/workspace/old", "checkout": {"type": "commit", "sha": sha}}
    new = app | {"mount_path": "/workspace/new", "checkout": {"type": "branch", "name": "next"}}
    chat = await start(resources=[e | {"authorization_token": "wrong-token"} for e in (old, new)])
    assert holds(chat.session.resources, [old, new])
    _, turn = await chat.play(bash("true"), Reply("Done."))
    assert of_type(turn, "session.error")[0].error.type == "repository_authentication_error"

    update = partial(beta.sessions.resources.update, session_id=chat.id)
    for each in chat.session.resources:
        await update(each.id, authorization_token="right-token")
    assert await output_of(chat, "cat old/a new/a") == "first second"


async def test_a_skills_life(beta, start):
    skills, versions = beta.skills, beta.skills.versions
    other = await skills.create(files=skill_files("Another."))
    skill = await skills.create(files=skill_files("Says hello."), display_name="Greeter")
    of_skill = {"skill_id": skill.id}
    first = await versions.retrieve(skill.latest_version_id, **of_skill)
    second = await versions.create(skill.id, files=skill_files("Says goodbye."))

    assert (skill.display_name, first.description) == ("Greeter", "Says hello.")
    assert (await skills.retrieve(skill.id)).latest_version_id == second.id
    await pages_through(skills.list, skill, other, source="custom")
    assert skill.id not in await ids(skills.list(source="anthropic"))
    await pages_through(partial(versions.list, skill.id), second, first)
    archive = io.BytesIO(await (await versions.download(second.id, **of_skill)).read())
    assert zipfile.ZipFile(archive).read("greeting/SKILL.md") == skill_files("Says goodbye.")[0][1]

    pinned = [{"type": "custom", "version": first.id, **of_skill}]
    tools = [{"type": "agent_toolset_20260401"}]
    agent = await beta.agents.create(name="a", model="mock", skills=pinned, tools=tools)
    script, _ = await (await start(agent=agent.id)).play(Reply("Hello."))
    assert "Says hello." in system_in(script.requests[0])

    assert (await versions.delete(second.id, **of_skill)).id == second.id
    assert await ids(versions.list(skill.id)) == [first.id]
    assert (await skills.delete(skill.id)).id == skill.id
    with pytest.raises(anthropic.NotFoundError):
        await skills.retrieve(skill.id)
