import base64
import re

from tests.api.openai.talk import named
from tests.support.chat import eventually
from tests.support.model import Reply, bash

HOSTED = {"type": "openai_hosted"}


def inline(path, data=b"inline"):
    return {"type": "inline", "path": path, "data": base64.b64encode(data).decode()}


def commands(*scripts):
    return [{"command": script} for script in scripts]


async def sh(talk, command):
    """What it prints, in a turn of its own."""
    talk.script = await talk.begin(bash(command), Reply("Done."))
    talk.events = await talk.until()
    output = named(talk.events, "done command_execution")[0].item.output
    return re.sub(r"^\[This is a new shell.*\n", "", output)


async def reaches(agents, environment_id, status):
    async def check():
        return (await agents.environments.retrieve(environment_id)).status == status

    await eventually(check)
