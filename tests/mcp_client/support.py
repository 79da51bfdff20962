"""An MCP server and its OAuth provider on loopback, written from the specifications."""

import asyncio
import base64
import hashlib
import json
import secrets
from urllib.parse import urlencode

from aiohttp import web

from tests.support.chat import Chat, eventually, of_type
from tests.support.model import Call, Reply

ALLOW = {"permission_policy": {"type": "always_allow"}}


def tool(name, description="A tool.", **schema):
    return {"name": name, "description": description, "inputSchema": schema or {"type": "object"}}


def text(words):
    return {"type": "text", "text": words}


def use(name, **arguments):
    return Reply(calls=[Call(name, arguments)])


def toolset(name, **fields):
    return {"type": "mcp_toolset", "mcp_server_name": name, "default_config": ALLOW} | fields


async def seen(condition):
    async def check():
        return condition()

    await eventually(check)


def errors(turn):
    return [(e.error.type, e.error.mcp_server_name) for e in of_type(turn, "session.error")]


async def open_chat(client, mock, servers, *, session=None, networking=None, oma=None, **agent):
    """`servers` are URLs or whole entries, by name."""
    listed = [
        {"name": name, **({"type": "url", "url": one} if isinstance(one, str) else one)}
        for name, one in servers.items()
    ]
    fields = {"name": "a", "model": "mock", "tools": list(map(toolset, servers))} | agent
    saved = await client.beta.agents.create(mcp_servers=listed, extra_body={"_oma": oma}, **fields)
    config = {"config": {"type": "cloud", "networking": networking}} if networking else {}
    environment = await client.beta.environments.create(name="e", **config)
    made = await client.beta.sessions.create(
        agent=saved.id, environment_id=environment.id, **session or {}
    )
    return await Chat(client, mock, made).watch()


class Fake:
    """Its tool `hang` never answers, `drop` hangs up, and any other repeats its call."""

    def __init__(self, tools=None):
        self.tools = tools or [tool("echo"), tool("hang"), tool("drop")]
        self.results = {}  # by tool. A function is given the request, and makes the response
        self.stream = None  # likewise, for a GET
        self.sessions, self.forgotten_status, self.page = set(), 404, 100
        self.tokens = None  # the access tokens that work, if one is needed
        self.redirect, self.silent, self.instructions = None, False, None
        self.messages, self.headers, self.grants, self.codes = [], [], [], {}
        self.closed, self.issuer_extra = [], {}
        self._stopping = asyncio.Event()

    def sent(self, method):
        return [one.get("params") for one in self.messages if one["method"] == method]

    @property
    def calls(self):
        return [params["name"] for params in self.sent("tools/call")]

    async def start(self):
        app = web.Application()
        app.router.add_post("/mcp", self._post)
        if self.stream:
            app.router.add_get("/mcp", self.stream)
        app.router.add_delete("/mcp", self._delete)
        app.router.add_get("/about", self._resource)
        app.router.add_get("/.well-known/oauth-authorization-server/id", self._issuer)
        app.router.add_post("/id/register", self._register)
        app.router.add_get("/id/authorize", self._authorize)
        app.router.add_post("/id/token", self._token)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/mcp"
        return self

    async def stop(self):
        self._stopping.set()
        await self._runner.cleanup()

    async def _post(self, request):
        self.headers.append(request.headers)
        if self.silent:
            await self._stopping.wait()
        if self.redirect:
            raise web.HTTPTemporaryRedirect(self.redirect)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.tokens is not None and token not in self.tokens:
            challenge = f'Bearer resource_metadata="{self.origin}/about"'
            return web.Response(status=401, text=token, headers={"www-authenticate": challenge})
        message, headers = await request.json(), {}
        if (method := message["method"]) == "initialize":
            self.sessions.add(session := secrets.token_hex(8))
            headers["mcp-session-id"] = session
        elif (session := request.headers.get("mcp-session-id")) not in self.sessions:
            return web.Response(status=self.forgotten_status if session else 400, text="No session")
        self.messages.append(message)
        if "id" not in message:
            return web.Response(status=202)
        params, before = message.get("params") or {}, []
        if method == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "fake", "version": "1"}
            result |= {"instructions": self.instructions} if self.instructions else {}
        elif method == "tools/list":
            end = (start := int(params.get("cursor", 0))) + self.page
            result = {"tools": self.tools[start:end]}
            result |= {"nextCursor": str(end)} if end < len(self.tools) else {}
        else:
            name, arguments = params["name"], params.get("arguments")
            result = self.results.get(name, {"content": [text(f"{name} {json.dumps(arguments)}")]})
            if callable(result):
                return await result(request)
            if name == "hang":
                await self._stopping.wait()
            elif name == "drop":
                request.transport.close()
            elif name == "grow":
                self.tools.append(tool("grown"))
                before = [{"method": "notifications/tools/list_changed"}]
        answer = result if "error" in result else {"result": result}
        frames = [*before, {"id": message["id"], **answer}]
        body = "".join(f"data: {json.dumps({'jsonrpc': '2.0'} | one)}\n\n" for one in frames)
        return web.Response(text=body, content_type="text/event-stream", headers=headers)

    async def _delete(self, request):
        self.closed.append(request.headers["mcp-session-id"])
        return web.Response()

    async def _resource(self, _):
        about = {"resource": self.url, "authorization_servers": [f"{self.origin}/id"]}
        return web.json_response(about | {"scopes_supported": ["files"]})

    async def _issuer(self, _):
        at = f"{self.origin}/id"
        about = {
            "issuer": at,
            "authorization_endpoint": f"{at}/authorize",
            "token_endpoint": f"{at}/token",
            "registration_endpoint": f"{at}/register",
            "code_challenge_methods_supported": ["S256"],
        }
        return web.json_response(about | self.issuer_extra)

    async def _register(self, request):
        self.client = await request.json() | {"client_id": "client-1"}
        return web.json_response(self.client, status=201)

    async def _authorize(self, request):
        query = request.query
        assert query["redirect_uri"] in self.client["redirect_uris"]
        assert (query["resource"], query["scope"]) == (self.url, "files")
        self.codes[code := secrets.token_hex(8)] = query["code_challenge"]
        answer = urlencode({"code": code, "state": query["state"], "iss": f"{self.origin}/id"})
        raise web.HTTPFound(f"{query['redirect_uri']}?{answer}")

    async def _token(self, request):
        form = dict(await request.post())
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            good = self.codes.pop(form["code"], None) == proof
        else:
            good = form["refresh_token"] == f"refresh-FAKE-{len(self.grants)}"
        if not good or (form["client_id"], form["resource"]) != ("client-1", self.url):
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.grants.append(form["grant_type"])
        self.tokens = {token := f"access-FAKE-{len(self.grants)}"}
        refresh = f"refresh-FAKE-{len(self.grants)}"
        return web.json_response(
            {"access_token": token, "refresh_token": refresh, "expires_in": 3600}
        )
