import pytest

from tests.support.chat import TOOLSET, Chat, of_type
from tests.support.model import Call, Reply
from tests.support.server import Server
from tests.web.site import SITECUSTOMIZE, Site


@pytest.fixture(scope="session")
async def sites():
    """One that is granted, and one that is not. The second also plays the search engines."""
    yield (both := [await Site().start(), await Site().start()])
    for each in both:
        await each.stop()


@pytest.fixture
def site(sites):
    for each in sites:
        each.answers.clear()
        each.requests.clear()
    return sites[0]


@pytest.fixture
def private(sites, site):
    return sites[1]


@pytest.fixture(scope="session")
async def web_server(tmp_path_factory, shared_model, sites):
    folder, engines = tmp_path_factory.mktemp("web"), sites[1].url
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE.format(url=engines))
    server = Server(
        folder,
        PYTHONPATH=str(folder),
        HOSTLER_WARM_SANDBOXES="0",
        HOSTLER_ALLOW_PRIVATE_HOSTS=f"127.0.0.1:{sites[0].port}",
        HOSTLER_SEARCH_ENGINES="searxng,brave,tavily,duckduckgo",
        HOSTLER_SEARXNG_URL=f"{engines}/searxng/",
        HOSTLER_BRAVE_URL=f"{engines}/brave",
        HOSTLER_BRAVE_API_KEY="brave-key",
        HOSTLER_TAVILY_URL=f"{engines}/tavily",
        HOSTLER_TAVILY_API_KEY="tavily-key",
    )
    await server.start()
    await server.add_card("mock", shared_model)
    async with server.anthropic() as server.client:
        yield server
    assert await server.stop() == 0
    assert "Traceback" not in server.output, server.output


class Surfer(Chat):
    async def results(self, name, *inputs):
        """Of calls that are made together."""
        _, turn = await self.play(Reply(calls=[Call(name, each) for each in inputs]), Reply("Ok."))
        return of_type(turn, "agent.tool_result")

    async def texts(self, name, *inputs):
        results = await self.results(name, *inputs)
        return ["Error: " * bool(each.is_error) + each.content[0].text for each in results]

    async def fetch(self, *urls, **options):
        return await self.texts("web_fetch", *({"url": url, **options} for url in urls))

    async def search(self, query="tides"):
        return (await self.texts("web_search", {"query": query}))[0]

    async def trail(self):
        page = await self.client.get(f"/v1/oma/network/audit?session_id={self.id}", cast_to=object)
        return page["data"][::-1]


@pytest.fixture
async def surfer(web_server, model):
    chats, beta = [], web_server.client.beta

    async def create(name="web_fetch", *, hosts=None, tools=(), **settings):
        toolset = TOOLSET | {"configs": [{"name": name, **settings}]}
        agent = await beta.agents.create(name="a", model="mock", tools=[toolset, *tools])
        limited = {"networking": {"type": "limited", "allowed_hosts": hosts}}
        config = {"type": "cloud"} | ({} if hosts is None else limited)
        environment = await beta.environments.create(name="e", config=config)
        session = await beta.sessions.create(agent=agent.id, environment_id=environment.id)
        chats.append(chat := Surfer(web_server.client, model, session))
        return await chat.watch()

    yield create
    for chat in chats:
        await chat.close()
