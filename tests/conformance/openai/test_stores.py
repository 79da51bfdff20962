"""Files, skills, vaults, memory stores and history stores."""

import io
import zipfile
from functools import partial

import openai
import pytest

from tests.api.openai.talk import NONE
from tests.conformance.checks import holds, ids, pages_by_id, pages_by_token
from tests.conformance.openai.ways import HOSTED, by_request, finished, manual
from tests.support.model import Reply, bash
from tests.vaults.support import bearer, oauth, variable

GIVEN, CHANGES = {"name": "one", "metadata": {"a": "1"}}, {"name": "two", "metadata": {"b": "2"}}


@pytest.fixture
def provider(world):
    world.provider.reset()
    return world.provider


async def lives(resource):
    """Makes two, and changes the newer."""
    older, made = await resource.create(), await resource.create(**GIVEN)
    changed = await resource.update(made.id, **CHANGES)
    assert holds(made, GIVEN) and holds(changed, CHANGES)
    assert await resource.retrieve(made.id) == changed
    return older, changed


async def dies(resource, row, **within):
    assert (await resource.delete(row.id, **within)).deleted
    with pytest.raises(openai.NotFoundError):
        await resource.retrieve(row.id, **within)


async def test_files(client):
    files, expiry = client.files, {"anchor": "created_at", "seconds": 3600}
    older = await files.create(file=("a.txt", b"one"), purpose="assistants")
    newer = await files.create(file=("b.txt", b"two"), purpose="assistants", expires_after=expiry)
    await files.create(file=("c.txt", b"three"), purpose="user_data")

    assert newer.expires_at == newer.created_at + 3600
    assert await files.retrieve(newer.id) == newer
    assert (await files.content(newer.id)).content == b"two"
    await pages_by_id(partial(files.list, purpose="assistants"), older, newer)
    await dies(files, newer)


async def test_skills(client):
    def description(download):
        return zipfile.ZipFile(io.BytesIO(download.content)).read("hay/SKILL.md")

    skills, texts = client.skills, [manual("hay", words) for words in ("First", "Second")]
    older, skill = [await skills.create(files=[("hay/SKILL.md", texts[0])]) for _ in range(2)]
    within = {"skill_id": skill.id}
    second = await skills.versions.create(
        skill.id, files=[("hay/SKILL.md", texts[1])], default=True
    )
    first = await skills.versions.retrieve("1", **within)

    assert description(await skills.content.retrieve(skill.id)) == texts[1]
    assert description(await skills.versions.content.retrieve("1", **within)) == texts[0]
    await pages_by_id(skills.list, older, skill)
    await pages_by_id(partial(skills.versions.list, skill.id), first, second)
    assert (await skills.update(skill.id, default_version="1")).default_version == "1"
    assert (await skills.versions.delete("2", **within)).deleted
    assert (await skills.retrieve(skill.id)).latest_version == "1"
    await dies(skills, skill)


async def test_memory_stores_and_notes(agents):
    older, store = await lives(agents.memory_stores)
    await pages_by_token(agents.memory_stores.list, store, older)
    notes, within = agents.memory_stores.notes, {"store_id": store.id}
    made = [await notes.create(store.id, path=f"{name}.md", content=name) for name in "ab"]
    (first,) = (await notes.list(store.id, limit=1)).data
    (second,) = (await notes.list(store.id, after=first.id)).data
    assert {first.id, second.id} == {note.id for note in made}

    change = partial(notes.update, first.id, **within, expected_revision=first.revision)
    changed = await change(content="new")
    assert changed.content == "new" and await notes.retrieve(first.id, **within) == changed
    with pytest.raises(openai.ConflictError):
        await change(content="stale")
    assert (await notes.delete(first.id, **within, expected_revision=changed.revision)).deleted
    assert await ids(notes.list(store.id)) == [second.id]


async def test_history_stores(agents, start):
    older, store = await lives(stores := agents.history_stores)
    await pages_by_token(stores.list, store, older)
    agent = {"model": "mock", "tools": [{"type": "history", "store_id": store.id}]}
    first, second = [await start(agent=agent) for _ in range(2)]
    await pages_by_token(partial(stores.sessions.list, store.id), second, first)
    await dies(stores, store)


async def test_vaults_and_credentials(agents, fake, start):
    vaults, credentials = agents.vaults, agents.vaults.credentials
    older, vault = await lives(vaults)
    within = {"vault_id": vault.id}
    other = await credentials.create(vault.id, name="other", auth=variable())
    made = await credentials.create(vault.id, auth=bearer(fake.url), **GIVEN)
    auth = {"type": "static_bearer", "token": "the-newer-token"}
    changed = await credentials.update(made.id, **within, auth=auth, metadata={"b": "2"})
    way = {"type": "http", "server_url": fake.url}
    agent = {"model": "mock", "tools": [{"type": "mcp", "server_label": "s", "transport": way}]}
    await start(agent=agent, vault_ids=[vault.id])

    assert fake.headers[0]["authorization"] == "Bearer the-newer-token"
    assert holds(made, GIVEN) and await credentials.retrieve(made.id, **within) == changed
    in_vault = partial(credentials.list, vault.id)
    for listing, rows in ((vaults.list, (older, vault)), (in_vault, (other, made))):
        await pages_by_id(partial(listing, status="active"), *rows)
        assert await ids(listing(metadata={"b": "2"})) == [rows[1].id]
        assert await ids(listing(status=["archived"])) == []
    await dies(credentials, made, **within)
    await dies(vaults, vault)


@pytest.mark.parametrize("style", ["client_secret_basic", "client_secret_post", "none"])
async def test_a_refresh_uses_the_newest_settings(agents, model, provider, style):
    credentials, url = agents.vaults.credentials, f"{provider.url}/mcp"
    vault = await agents.vaults.create()
    auth = oauth(url, f"{provider.url}/token", style, expires_at="2090-01-01T00:00:00Z")
    made = await credentials.create(vault.id, name="key", auth=auth)
    provider.refresh = "newer-refresh"
    refresh = {"refresh_token": provider.refresh, "scope": "read"}
    if style != "none":
        refresh["token_endpoint_auth"] = {"type": style, "client_secret": "newer-secret"}
    auth = {"type": "mcp_oauth", "access_token": "no-longer-good", "refresh": refresh}
    auth["expires_at"] = "2091-01-01T00:00:00Z"
    await credentials.update(made.id, vault_id=vault.id, auth=auth)
    tool = {"type": "mcp", "server_label": "s", "transport": {"type": "http", "server_url": url}}
    fields = {"agent": {"model": "mock", "tools": [tool]}, "vault_ids": [vault.id]}
    prompt = model.play(Reply("Done.")).prompt
    await finished(agents, await by_request(agents, prompt, environment=NONE, **fields))

    assert made.auth.expires_at.startswith("2090") and provider.mcp_calls
    assert holds(provider.grants, [{"scope": "read", "resource": url}])
    assert ("newer-secret" in str(provider.grants)) == (style != "none")


async def test_a_variable_is_swapped_in_where_it_may_go(agents, provider, start):
    credentials, vault = agents.vaults.credentials, await agents.vaults.create()
    await credentials.create(vault.id, name="a", auth=variable("ELSEWHERE", "tok_FAKE_elsewhere"))
    anywhere = variable(networking={"type": "unrestricted"})
    made = await credentials.create(vault.id, name="b", auth=anywhere)
    auth = {"type": "environment_variable", "secret_value": "tok_FAKE_newer"}
    await credentials.update(made.id, vault_id=vault.id, auth=auth)
    network = {"access": "restricted", "allowed_domains": ["127.0.0.1"]}
    talk = await start(environment=HOSTED | {"network": network}, vault_ids=[vault.id])
    curl = f'curl -sS -H "Authorization: $API_TOKEN $ELSEWHERE" {provider.url}/echo'
    await talk.begin(bash(curl), Reply("Done."))
    await talk.until()

    assert provider.echoed[0].startswith("tok_FAKE_newer hostler_secret_")
