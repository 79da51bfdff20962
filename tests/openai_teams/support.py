import json
import re

from tests.support.model import Call, Reply
from tests.support.scripts import call

TEAM = {"enabled": True}
DONE = Reply("Done.")
WAIT = call("wait_for_agents")


def spawn(*scripts):
    tasks = [{"agent": "self", "message": script.prompt} for script in scripts]
    return Reply(calls=[Call("send_to_agent", task) for task in tasks])


def to_child(tool, **arguments):
    """Calls a tool on the thread that was started last."""

    def answer(request):
        *_, thread = re.findall(r"Started the thread (\w+)", json.dumps(request["messages"]))
        return call(tool, thread=thread, **arguments)

    return answer


def set_outcome(criteria="It rhymes.", most=3, model="mock"):
    outcome = {"input": criteria, "max_iterations": most, "model": model}
    return {"type": "agent.session.input.set_outcome", "outcome": outcome}


async def every(pages):
    return [one async for one in pages]
