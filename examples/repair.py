"""Have an agent repair a failing Python project. This is plain Anthropic SDK code.

Set ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY as `hostler serve` tells you, then:

    python examples/repair.py [MODEL] [MORE INSTRUCTIONS]
"""

import sys

from anthropic import Anthropic

TASK = """Save these two files, then find out why the test fails and fix the code.

stats.py:
def mean(values):
    return sum(values) / (len(values) + 1)

test_stats.py:
import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([2, 4]), 3)
"""

model, *more = sys.argv[1:] or ["claude-sonnet-5-6"]
client = Anthropic()
agent = client.beta.agents.create(
    name="Repairer", model=model, tools=[{"type": "agent_toolset_20260401"}]
)
environment = client.beta.environments.create(name="plain")
session = client.beta.sessions.create(agent=agent.id, environment_id=environment.id)

with client.beta.sessions.events.stream(session.id) as stream:
    content = [{"type": "text", "text": text} for text in (TASK, *more)]
    client.beta.sessions.events.send(
        session.id, events=[{"type": "user.message", "content": content}]
    )
    for event in stream:
        if event.type == "agent.tool_use":
            print(f"> {event.name} {event.input}")
        elif event.type in ("agent.message", "agent.tool_result"):
            print("".join(block.text for block in event.content if block.type == "text"))
        elif event.type == "session.error":
            print(event.error.message, file=sys.stderr)
        elif event.type == "session.status_idle":
            break

events = list(client.beta.sessions.events.list(session.id))
usage = client.beta.sessions.retrieve(session.id).usage
print(f"{len(events)} events, {usage.output_tokens} output tokens")
