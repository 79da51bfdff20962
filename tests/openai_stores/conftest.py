import pytest

from tests.api.openai.talk import NONE, Talk, connect, message
from tests.support.model import Reply, results_in


@pytest.fixture(scope="session")
async def openai(server):
    async with connect(server) as client:
        yield client


@pytest.fixture(scope="session")
def agents(openai):
    return openai.beta.agents


@pytest.fixture
def start(agents, model):
    """Makes a session with these tools, and plays its first turn."""

    async def create(tools, *answers, said="", environment=NONE, agents=agents, **fields):
        script = model.play(*answers, *([] if answers and answers[-1].text else [Reply("Done.")]))
        session = await agents.sessions.create(
            agent={"model": "mock", "tools": tools},
            environment=environment,
            input=f"{said} {script.prompt}".strip(),
            **fields,
        )
        visit = Visit(agents.sessions, model, session.id)
        visit.tools, visit.first = session.agent.tools, script
        await visit.reaches("idle")
        return visit

    return create


class Visit(Talk):
    async def say(self, said, *answers):
        script = self.mock.play(*answers)
        await self.send(message(f"{said} {script.prompt}".strip()))
        await self.reaches("idle")
        return script

    async def results(self, *calls):
        script = await self.say("", *calls, Reply("Done."))
        return results_in(script.requests[-1])[-len(calls) :]
