"""Vaults and credentials, through the official SDK."""

from datetime import UTC, datetime, timedelta

import anthropic
import pytest

from tests.vaults.support import SECRET, bearer, oauth, variable

MCP = "https://mcp.example.com/mcp"


async def test_a_vaults_life(client):
    vaults = client.beta.vaults
    vault = await vaults.create(display_name="Ana", metadata={"user": "1", "old": "x"})
    credential = await vaults.credentials.create(vault.id, auth=variable())
    renamed = await vaults.update(vault.id, display_name="Ana B", metadata={"old": None, "n": "2"})

    assert (renamed.display_name, renamed.metadata) == ("Ana B", {"user": "1", "n": "2"})
    assert await vaults.retrieve(vault.id) == renamed == (await vaults.list(limit=1)).data[0]

    archived = await vaults.archive(vault.id)
    assert archived.archived_at and await vaults.archive(vault.id) == archived
    assert (await vaults.credentials.retrieve(credential.id, vault_id=vault.id)).archived_at
    assert vault.id not in [one.id async for one in vaults.list()]
    assert vault.id in [one.id async for one in vaults.list(include_archived=True)]
    for refused in (
        vaults.update(vault.id, display_name="x"),
        vaults.credentials.create(vault.id, auth=variable()),
        vaults.credentials.update(credential.id, vault_id=vault.id, display_name="x"),
    ):
        with pytest.raises(anthropic.BadRequestError, match="is archived"):
            await refused

    assert (await vaults.delete(vault.id)).vault_id == vault.id
    for gone in (vaults.retrieve(vault.id), vaults.credentials.list(vault.id)):
        with pytest.raises(anthropic.NotFoundError):
            await gone


async def test_each_kind_is_shown_without_its_secrets(client, vault):
    credentials, soon = client.beta.vaults.credentials, datetime.now(UTC) + timedelta(hours=1)
    auths = [variable(), bearer(MCP), oauth(f"{MCP}2", "https://id.example.com/t", expires_at=soon)]
    made = [await credentials.create(vault.id, auth=one, display_name="Mine") for one in auths]

    assert [one.auth.model_dump(exclude_none=True) for one in made] == [
        {
            "type": "environment_variable",
            "secret_name": "API_TOKEN",
            "networking": {"type": "limited", "allowed_hosts": ["api.example.com"]},
            "injection_location": {"header": True, "body": True},
        },
        {"type": "static_bearer", "mcp_server_url": MCP},
        {
            "type": "mcp_oauth",
            "mcp_server_url": f"{MCP}2",
            "expires_at": soon,
            "refresh": {
                "client_id": "my client",
                "token_endpoint": "https://id.example.com/t",
                "token_endpoint_auth": {"type": "client_secret_basic"},
                "scope": "read write",
                "resource": f"{MCP}2",
            },
        },
    ]
    assert [one async for one in credentials.list(vault.id, limit=2)] == made[::-1]

    await credentials.archive(made[0].id, vault_id=vault.id)
    deleted = await credentials.delete(made[1].id, vault_id=vault.id)
    assert deleted.vault_credential_id == made[1].id
    assert (await credentials.list(vault.id)).data == [made[2]]
    assert len((await credentials.list(vault.id, include_archived=True)).data) == 2

    other = await client.beta.vaults.create(display_name="Other")
    with pytest.raises(anthropic.NotFoundError):
        await credentials.delete(made[2].id, vault_id=other.id)


async def test_an_update_keeps_what_it_leaves_out(client, vault):
    credentials = client.beta.vaults.credentials

    async def update(one, **auth):
        auth = {"type": one.auth.type, **auth}
        return (await credentials.update(one.id, vault_id=vault.id, auth=auth)).auth

    env = await credentials.create(vault.id, auth=variable(injection_location={"body": True}))
    assert env.auth.injection_location.model_dump() == {"body": True, "header": False}
    both = await update(env, injection_location={"header": True}, networking=None)
    assert (both.injection_location.body, both.networking) == (True, env.auth.networking)
    assert (
        await update(env, networking={"type": "unrestricted"})
    ).networking.type == "unrestricted"

    soon = datetime.now(UTC) + timedelta(hours=1)
    token = await credentials.create(vault.id, auth=oauth(MCP, MCP, expires_at=soon))
    login = {"type": "client_secret_post", "client_secret": "another-secret"}
    auth = await update(
        token, access_token="new", refresh={"scope": "", "token_endpoint_auth": login}
    )
    assert (auth.expires_at, auth.refresh.scope) == (soon, None)
    assert auth.refresh.token_endpoint_auth.type == "client_secret_basic"
    assert (await update(token, expires_at=None)).expires_at is None

    for one, changes, reason in (
        (env, {"injection_location": {"header": False, "body": False}}, "headers, bodies or both"),
        (env, {"secret_name": "OTHER"}, "secret_name"),
        (env, {"secret_value": ""}, "1 to 16,384"),
        (env, {"type": "static_bearer"}, "cannot change"),
        (token, {"expires_at": "2001-01-01T00:00:00Z"}, "in the future"),
    ):
        with pytest.raises(anthropic.BadRequestError, match=reason):
            await update(one, **changes)


@pytest.mark.parametrize(
    ("auth", "reason"),
    [
        *((variable(name), "needs") for name in ("PATH", "https_proxy", "LD_PRELOAD", "BASH_ENV")),
        *((variable(name), "letters, digits") for name in ("", "1A", "A-B", "A=B", "A\n")),
        *(
            (variable(hosts=[host]), "not a host name")
            for host in ("https://a.com", "a.com:443", "a.com/x", "::1", "*", "a.*.com", "")
        ),
        (variable(hosts=[]), "1 to 16 hosts"),
        (variable(value=f"{SECRET}\r\nx-more: 1"), "line break"),
        (bearer(f"https://me:{SECRET}@a.com/"), "no user name"),
        (bearer("ftp://a.com"), "http or https"),
        (oauth(MCP, "https://a.com:port"), "http or https"),
        (oauth(MCP, MCP, expires_at="2001-01-01T00:00:00Z"), "in the future"),
    ],
)
async def test_a_bad_credential_is_refused_with_its_reason(client, vault, auth, reason):
    with pytest.raises(anthropic.BadRequestError, match=reason) as refusal:
        await client.beta.vaults.credentials.create(vault.id, auth=auth)
    assert SECRET not in refusal.value.message


async def test_a_vault_has_one_live_credential_for_each_purpose_and_twenty_in_all(client, vault):
    credentials = client.beta.vaults.credentials
    first = await credentials.create(vault.id, auth=bearer(MCP))
    same_server = oauth("https://MCP.example.com:443/mcp/", MCP)
    with pytest.raises(anthropic.ConflictError, match=first.id):
        await credentials.create(vault.id, auth=same_server)

    await credentials.archive(first.id, vault_id=vault.id)
    for auth in (same_server, *(variable(f"V{n}") for n in range(19))):
        await credentials.create(vault.id, auth=auth)
    with pytest.raises(anthropic.ConflictError):
        await credentials.create(vault.id, auth=variable("V0"))
    with pytest.raises(anthropic.BadRequestError, match="at most 20"):
        await credentials.create(vault.id, auth=variable("ONE_MORE"))
