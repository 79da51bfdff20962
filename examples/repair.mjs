// Have an agent repair a failing Python project. This is plain Anthropic SDK code.
// Set ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY as `hostler serve` tells you, then:
//
//     npm install @anthropic-ai/sdk && node examples/repair.mjs [MODEL] [MORE INSTRUCTIONS]

import Anthropic from "@anthropic-ai/sdk";

const task = `Save these two files, then find out why the test fails and fix the code.

stats.py:
def mean(values):
    return sum(values) / (len(values) + 1)

test_stats.py:
import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([2, 4]), 3)
`;

const [model = "claude-sonnet-5-6", ...more] = process.argv.slice(2);
const client = new Anthropic();
const agent = await client.beta.agents.create({
  name: "Repairer",
  model,
  tools: [{ type: "agent_toolset_20260401" }],
});
const environment = await client.beta.environments.create({ name: "plain" });
const session = await client.beta.sessions.create({
  agent: agent.id,
  environment_id: environment.id,
});

const stream = await client.beta.sessions.events.stream(session.id);
const content = [task, ...more].map((text) => ({ type: "text", text }));
await client.beta.sessions.events.send(session.id, { events: [{ type: "user.message", content }] });
for await (const event of stream) {
  if (event.type === "agent.tool_use") {
    console.log(`> ${event.name} ${JSON.stringify(event.input)}`);
  } else if (event.type === "agent.message" || event.type === "agent.tool_result") {
    console.log(event.content.map((block) => block.text ?? "").join(""));
  } else if (event.type === "session.error") {
    console.error(event.error.message);
  } else if (event.type === "session.status_idle") {
    break;
  }
}

let count = 0;
for await (const _ of client.beta.sessions.events.list(session.id)) count += 1;
const { usage } = await client.beta.sessions.retrieve(session.id);
console.log(`${count} events, ${usage.output_tokens} output tokens`);
