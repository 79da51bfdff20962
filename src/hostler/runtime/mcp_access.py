"""What a session may reach an MCP server with: its network's rules, and its vaults."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hostler.core.injections import Swap
from hostler.core.mcp import REFERENCE, McpServer
from hostler.core.specs import Session
from hostler.net import hosts
from hostler.sandbox.base import HOME
from hostler.sandbox.gateway.rules import place
from hostler.tools.mcp.failures import McpFailure

if TYPE_CHECKING:
    from hostler.runtime.credentials import Credentials

# The command is found on the server's own PATH, and its name may hold anything.
_START = ("sh", "-c", 'cd -- "$1" && shift && exec "$@"', "mcp")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def check_network(session: Session, url: str, from_sandbox: bool = False) -> None:
    """Whether its address may be dialled is for the guarded client to say."""
    network, (_, host, port, _) = session.environment and session.environment.network, place(url)
    if network and hosts.within(host, network.blocked_hosts):
        raise McpFailure(f"This environment's network blocks {host}.")
    if (
        not network
        or network.allowed_hosts is None
        or (network.allow_mcp_servers and not from_sandbox)
    ):
        return
    if not hosts.matches(host, port, network.allowed_hosts):
        raise McpFailure(
            f"This environment's network is limited. Set its networking.allow_mcp_servers, or add "
            f"{host} to its allowed_hosts, then start a new session."
        )


def command_line(
    server: McpServer, variables: Mapping[str, str], inline: Mapping[str, str]
) -> list[str]:
    """`variables` are the sandbox's, where a vault's are placeholders."""
    known = {"HOME": HOME, **variables}

    def filled(text: str) -> str:
        return REFERENCE.sub(lambda found: known.get(found[1], found[0]), text)

    # In an argument, an unknown one may be meant for a shell.
    for name in REFERENCE.findall(" ".join(server.env.values())):
        if name not in known:
            raise McpFailure(
                f"Its env needs {name}, which is in none of this session's vaults, nor in its "
                "environment.",
                status=401,
            )
    settings = [f"{name}={filled(value)}" for name, value in server.env.items()]
    settings += map("=".join, inline.items())
    command = map(filled, [server.cwd or ".", server.command or "", *server.args])
    return ["env", *settings, *_START, *command]


async def sign_in(
    credentials: "Credentials",
    tenant: str,
    session: Session,
    server: McpServer,
    rejected: Mapping[str, str] | None,
) -> Mapping[str, str] | None:
    """The headers for one request. After a 401, None if there are no better ones."""
    assert server.url
    headers = {name.lower(): value for name, value in server.headers.items()}
    if names := REFERENCE.findall(" ".join(headers.values())):
        secrets = await _variables_for(credentials, tenant, session, server.url)
        if missing := [name for name in names if name not in secrets]:
            raise McpFailure(
                f"Its headers need {missing[0]}, and none of this session's vaults lets "
                f"{place(server.url).host} have that variable.",
                status=401,
            )
        headers = {k: REFERENCE.sub(lambda one: secrets[one[1]], v) for k, v in headers.items()}
    inline = await credentials.inline(tenant, session, server)
    headers |= {name.lower(): value for name, value in inline.headers.items()}
    if "authorization" not in headers:
        used = (rejected or {}).get("authorization", "").removeprefix("Bearer ") or None
        if token := await credentials.bearer(
            tenant, session, server.url, rejected=used, credential_id=server.credential_id
        ):
            headers["authorization"] = f"Bearer {token}"
        elif used:
            return None
    return None if headers == rejected else headers


async def _variables_for(
    credentials: "Credentials", tenant: str, session: Session, url: str
) -> dict[str, str]:
    _, host, port, _ = place(url)
    secrets = {
        swap.placeholder: swap.secret
        for swap in await credentials.injections(tenant, session)
        if isinstance(swap, Swap) and swap.in_headers
        if swap.hosts is None or hosts.matches(host, port, swap.hosts)
    }
    placeholders = await credentials.variables(tenant, session)
    return {name: secrets[one] for name, one in placeholders.items() if one in secrets}
