import secrets

import pytest

from tests.skills.making import skill_md


@pytest.fixture
def upload(client):
    """Makes a skill of a new name, and returns the name and an agent's reference to it."""

    async def create(description="Greets people.", body="Say hello.", files=None, **header):
        name = header.pop("name", f"s{secrets.token_hex(4)}")
        files = {"SKILL.md": skill_md(name, description, body, **header)} | (files or {})
        parts = [(f"{name}/{path}", text.encode()) for path, text in files.items()]
        skill = await client.beta.skills.create(files=parts)
        return name, {"type": "custom", "skill_id": skill.id}

    return create
