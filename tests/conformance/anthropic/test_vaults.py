"""Vaults and credentials."""

from functools import partial

import anthropic
import pytest

from tests.conformance.checks import hides_archived, holds, pages_through
from tests.support.chat import texts
from tests.support.model import Reply, bash
from tests.vaults.support import bearer, oauth, variable


@pytest.fixture
async def vault(beta):
    return await beta.vaults.create(display_name="Keys")


@pytest.fixture
def provider(outside):
    outside.provider.reset()
    return outside.provider


async def test_a_vaults_life(beta, vault):
    vaults = beta.vaults
    given = {"display_name": "one", "metadata": {"a": "1"}}
    changes = {"display_name": "two", "metadata": {"b": "2"}}

    made = await vaults.create(**given)
    assert holds(made, given)
    changed = await vaults.update(made.id, **changes)
    assert holds(changed, changes)
    assert await vaults.retrieve(made.id) == changed
    await pages_through(vaults.list, made, vault)
    await hides_archived(vaults.list, await vaults.archive(made.id))
    assert (await vaults.delete(made.id)).id == made.id
    with pytest.raises(anthropic.NotFoundError):
        await vaults.retrieve(made.id)


async def test_a_credentials_life(beta, vault, provider):
    credentials, within = beta.vaults.credentials, {"vault_id": vault.id}
    listing = partial(credentials.list, vault.id)
    other = await credentials.create(vault.id, auth=variable())
    given = {"display_name": "one", "metadata": {"a": "1"}}
    changes = {"display_name": "two", "metadata": {"b": "2"}}
    made = await credentials.create(vault.id, auth=bearer(f"{provider.url}/mcp"), **given)
    assert holds(made, given)
    assert (await credentials.mcp_oauth_validate(made.id, **within)).status == "invalid"

    rotated = {"type": "static_bearer", "token": "access-token-0"}
    changed = await credentials.update(made.id, **within, auth=rotated, **changes)
    assert holds(changed, changes) and await credentials.retrieve(made.id, **within) == changed
    assert (await credentials.mcp_oauth_validate(made.id, **within)).status == "valid"
    await pages_through(listing, made, other)
    await hides_archived(listing, await credentials.archive(made.id, **within))
    assert (await credentials.delete(made.id, **within)).id == made.id
    with pytest.raises(anthropic.NotFoundError):
        await credentials.retrieve(made.id, **within)


@pytest.mark.parametrize("style", ["client_secret_basic", "client_secret_post", "none"])
async def test_a_refresh_uses_the_newest_settings(beta, vault, provider, style):
    credentials, url = beta.vaults.credentials, f"{provider.url}/mcp"
    first, second = ({"expires_at": f"{year}-01-01T00:00:00Z"} for year in (2090, 2091))
    auth = oauth(url, f"{provider.url}/token", style, **first)
    made = await credentials.create(vault.id, auth=auth)
    provider.refresh = "newer-refresh"
    refresh = {"refresh_token": provider.refresh, "scope": "read"}
    if style != "none":
        refresh["token_endpoint_auth"] = {"type": style, "client_secret": "newer-secret"}
    auth = {"type": "mcp_oauth", "access_token": "no-longer-good", "refresh": refresh, **second}
    changed = await credentials.update(made.id, vault_id=vault.id, auth=auth)
    result = await credentials.mcp_oauth_validate(made.id, vault_id=vault.id)

    assert holds(made.auth, first) and holds(changed.auth, second)
    assert (result.status, result.refresh.status) == ("valid", "succeeded")
    assert holds(provider.grants, [{"scope": "read", "resource": url}])
    assert ("newer-secret" in str(provider.grants)) == (style != "none")


async def test_a_variable_is_swapped_in_where_it_says(beta, vault, provider, start):
    credentials = beta.vaults.credentials
    anywhere = {"networking": {"type": "unrestricted"}}
    anywhere["injection_location"] = {"header": False, "body": True}
    made = await credentials.create(vault.id, auth=variable(**anywhere))
    chat = await start(vault_ids=[vault.id])
    curl = bash(f'curl -sS -H "Authorization: $API_TOKEN" {provider.url}/echo')
    await chat.play(curl, Reply("Done."))

    auth = {"type": "environment_variable", "secret_value": "tok_FAKE_newer"}
    auth["networking"] = {"type": "limited", "allowed_hosts": ["127.0.0.1"]}
    auth["injection_location"] = {"header": True, "body": False}
    await credentials.update(made.id, vault_id=vault.id, auth=auth)
    _, turn = await chat.play(curl, Reply("Done."))

    assert holds(made.auth, anywhere)
    assert [said.startswith("hostler_secret_") for said in provider.echoed] == [True, False]
    assert provider.echoed[1] == "tok_FAKE_newer" not in texts(turn, "agent.tool_result")[0]
