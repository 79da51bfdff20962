import io
import zipfile

import pytest
from openai import BadRequestError, NotFoundError


def folder(description):
    text = f"---\nname: shoeing\ndescription: {description}\n---\nMind the nails.\n"
    return [("shoeing/SKILL.md", text.encode()), ("shoeing/sizes.txt", b"1 2 3")]


def skill_text(download):
    return zipfile.ZipFile(io.BytesIO(download.content)).read("shoeing/SKILL.md").decode()


async def test_the_default_version_moves_only_when_asked(openai, client):
    skills = openai.skills
    skill = await skills.create(files=folder("First"))
    await client.skills.versions.create(skill.id, files=folder("Second"))

    now = await skills.retrieve(skill.id)
    assert (now.default_version, now.latest_version, now.description) == ("1", "2", "First")
    first = await skills.content.retrieve(skill.id)
    assert "First" in skill_text(first)

    await skills.update(skill.id, default_version="2")
    assert "Second" in skill_text(await skills.content.retrieve(skill.id))

    third = await skills.versions.create(skill.id, files=("s.zip", first.content), default=True)
    assert (await skills.retrieve(skill.id)).default_version == third.version == "3"
    assert (await client.skills.retrieve(skill.id)).latest_version_id == third.id
    assert "Second" in skill_text(await skills.versions.content.retrieve("2", skill_id=skill.id))

    await skills.versions.delete("3", skill_id=skill.id)
    assert (await skills.retrieve(skill.id)).default_version == "2"
    rest = skills.versions.list(skill.id, after=third.id, limit=1)
    assert [one.version async for one in rest] == ["2", "1"]
    with pytest.raises(NotFoundError) as caught:
        await skills.update(skill.id, default_version="3")
    assert caught.value.param == "default_version"

    await skills.delete(skill.id)
    assert skill.id not in [one.id async for one in skills.list()]


async def test_published_skills_and_broken_uploads_get_the_way_forward(openai):
    with pytest.raises(NotFoundError, match="Upload your own"):
        await openai.skills.retrieve("openai/spreadsheets")
    with pytest.raises(BadRequestError, match=r"SKILL\.md"):
        await openai.skills.create(files=[("shoeing/notes.txt", b"x")])
