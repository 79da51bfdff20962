"""Another package adds a harness and a tool through entry points."""

from tests.support.chat import ASK_FIRST, Chat, failure, of_type, texts
from tests.support.model import Reply
from tests.support.scripts import call

PLUGIN = '''
from msgspec import Struct

from hostler.core.content import text_of
from hostler.core.records import AgentMessage, UserMessage
from hostler.tools.define import tool


class Parrot:
    async def run(self, context):
        context.take_messages()
        said = [one for one in await context.read() if isinstance(one, UserMessage)]
        context.append(AgentMessage(text=text_of(said[-1].content)))
        return "completed"


class Broken:
    async def run(self, context):
        raise KeyError


class Nothing(Struct):
    pass


@tool(Nothing)
async def launch(context, arguments):
    """Launches."""
    return "Launched."
'''
ENTRY_POINTS = """
[hostler.harnesses]
parrot = plugin:Parrot
broken = plugin:Broken
[hostler.tools]
launch = plugin:launch
"""


async def test_plugins(own_server, model, tmp_path):
    (info := tmp_path / "site" / "plugin-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "plugin.py").write_text(PLUGIN)
    server = await own_server(PYTHONPATH=str(info.parent))

    async with server.anthropic() as client:
        parrot, broken, launcher = chats = [
            await (await Chat.create(client, model, oma, tools=[ASK_FIRST])).watch()
            for oma in ({"harness": "parrot"}, {"harness": "broken"}, {"tools": ["launch"]})
        ]
        assert texts(await parrot.turn("Hello."), "agent.message") == ["Hello."]
        assert "KeyError" in failure(await broken.turn("Hello."))
        assert len(of_type(await broken.settled(), "session.error")) == 1
        _, turn = await launcher.play(call("launch"), Reply("Done."))
        assert of_type(turn, "agent.tool_use")[0].evaluated_permission == "ask"
        for chat in chats:
            await chat.close()
