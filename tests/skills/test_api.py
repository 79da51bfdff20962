import io
import sys
import zipfile

import anthropic
import pytest
from anthropic.lib.tools._skills import download_session_skills

from tests.skills.making import skill_md, zip_of
from tests.support.server import KEY, clean_environment
from tests.support.tools import OTHER_SDKS, require, run

MAIN = ("greeting/SKILL.md", skill_md("greeting").encode())
OLDER = """
import anthropic
skills = anthropic.Anthropic(_strict_response_validation=True).beta.skills
files = [("old/SKILL.md", b"---\\nname: old\\ndescription: Aged.\\n---\\nText")]
skill = skills.create(files=files, display_title="Old one")
second = skills.versions.create(skill.id, files=files)
assert (skill.display_title, skill.source, second.directory) == ("Old one", "custom", "old")
assert skills.retrieve(skill.id).latest_version == second.version > skill.latest_version
assert skills.versions.retrieve(second.version, skill_id=skill.id).id == second.id
assert skills.versions.download(second.version, skill_id=skill.id).read()[:2] == b"PK"
assert skill.id in [one.id for one in skills.list(limit=1)]
for version in list(skills.versions.list(skill.id, limit=1)):
    assert skills.versions.delete(version.version, skill_id=skill.id).id == version.version
print(skills.retrieve(skill.id).latest_version, skills.delete(skill.id).type)
"""


async def test_a_skills_life(client):
    skills, versions = client.beta.skills, client.beta.skills.versions
    skill = await skills.create(files=[MAIN, ("greeting/scripts/hi.py", b"print(1)")])
    newer = ("greeting/SKILL.md", skill_md("greeting", "Newer.").encode())
    second = await versions.create(skill.id, files=[newer])

    assert (skill.display_name, skill.source.type) == ("greeting", "custom")
    assert (await client.skills.retrieve(skill.id)).latest_version_id == second.id
    assert (await versions.retrieve("latest", skill_id=skill.id)).description == "Newer."
    listed = [version.id async for version in versions.list(skill.id, limit=1)]
    assert listed == [second.id, skill.latest_version_id]
    assert (await skills.list(limit=1)).data[0].id == skill.id
    assert (await skills.list(source="anthropic")).data == []
    answer = await versions.download(skill.latest_version_id, skill_id=skill.id)
    members = zipfile.ZipFile(io.BytesIO(await answer.read())).infolist()
    assert {one.filename: one.external_attr >> 16 & 0o777 for one in members} == {
        "greeting/SKILL.md": 0o644,
        "greeting/scripts/hi.py": 0o755,
    }

    with pytest.raises(anthropic.BadRequestError, match="cannot rename"):
        await versions.create(skill.id, files=[("x/SKILL.md", skill_md("x").encode())])
    assert (await versions.delete(second.id, skill_id=skill.id)).skill_version_id == second.id
    assert (await skills.retrieve(skill.id)).latest_version_id == skill.latest_version_id
    with pytest.raises(anthropic.BadRequestError, match="only version"):
        await versions.delete(skill.latest_version_id, skill_id=skill.id)
    assert (await skills.delete(skill.id)).skill_id == skill.id
    with pytest.raises(anthropic.NotFoundError):
        await versions.retrieve("latest", skill_id=skill.id)


async def test_the_older_sdk(server):
    require((OTHER_SDKS / "python").exists(), "anthropic 0.121.0")
    environment = clean_environment(
        ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY, PYTHONPATH=str(OTHER_SDKS / "python")
    )
    assert await run(sys.executable, "-c", OLDER, env=environment) == "None skill_deleted\n"


async def test_the_sdks_worker_fetches_a_sessions_skills(client, new_chat, upload, tmp_path):
    name, reference = await upload()
    chat = await new_chat(skills=[reference])
    await download_session_skills(client, session=chat.session, workdir=tmp_path)

    assert (tmp_path / "skills" / name / "SKILL.md").read_text() == skill_md(name)


def symlink():
    info = zipfile.ZipInfo("a/link")
    info.external_attr = 0o120777 << 16
    return info


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ([("a/notes.md", b"x")], "SKILL.md at its top"),
        ([MAIN, ("other/x", b"")], "one folder"),
        ([MAIN, MAIN], "twice"),
        ([MAIN, ("greeting/../../x", b"")], "stay in"),
        ([MAIN, ("greeting/a", b""), ("greeting/a/b", b"")], "both a file and a folder"),
        ([("a/SKILL.md", b"---\nname: a\n")], "a/SKILL.md: Its header has no closing"),
        ([("a.zip", zip_of({"/etc/x": ""}))], "stay in"),
        ([("a.zip", zip_of({"a\\..\\..\\x": ""}))], "stay in"),
        ([("a.zip", zip_of({symlink(): "/etc/passwd"}))], "symlink"),
        ([("a.zip", zip_of({"a/big": bytes(33 << 20)}))], "at most 32 MB"),
        ([("a.zip", zip_of({"a/x": "x"}, zipfile.ZIP_BZIP2))], "deflated"),
        ([("a.zip", zip_of(dict([MAIN]))[:-30])], "cannot be read"),
    ],
)
async def test_bad_uploads_are_refused(client, files, complaint):
    with pytest.raises(anthropic.APIStatusError, match=complaint) as refusal:
        await client.beta.skills.create(files=files)
    assert refusal.value.status_code in (400, 413)


async def test_agents_and_overrides_name_skills(client, upload):
    agents, (_, first), (name, second) = client.beta.agents, await upload(), await upload()
    agent = await agents.create(name="a", model="mock", skills=[first])
    environment = await client.beta.environments.create(name="e")

    def start(*skills):
        overrides = {"type": "agent_with_overrides", "id": agent.id, "skills": skills}
        return client.beta.sessions.create(agent=overrides, environment_id=environment.id)

    assert agent.skills[0].to_dict() == first | {"version": "latest"}
    assert [one.skill_id for one in (await start(second)).agent.skills] == [second["skill_id"]]
    with pytest.raises(anthropic.BadRequestError, match="no version '7'"):
        await start(second | {"version": "7"})
    with pytest.raises(anthropic.BadRequestError, match=f"named {name}"):
        await start(second, (await upload(name=name))[1])
    await client.beta.skills.delete(first["skill_id"])
    assert (await agents.update(agent.id, system="Still editable.")).skills == agent.skills
    assert (await agents.update(agent.id, skills=None)).skills == []


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"metadata": {"skill_mount": "inlined"}}, "progressive, budgeted, tool or inline"),
        ({"metadata": {"skill_list_budget": "2%"}}, "share of the window"),
        ({"metadata": {"skill_description_max_chars": "0"}}, "above 0"),
        ({"metadata": {"skills_mount": "tool"}}, "Write skill_mount"),
        ({"extra_body": {"_oma": {"skill_mount": "lazy"}}}, "lazy"),
    ],
)
async def test_a_mistyped_setting_is_refused(client, fields, complaint):
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        await client.beta.agents.create(name="a", model="mock", **fields)
    await client.beta.agents.create(name="a", model="mock", metadata={"skill_count": "3"})
