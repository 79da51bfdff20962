// Turns with a function call, through the Node SDK. Prints what it saw as JSON.
import OpenAI from "openai";

const [byHand, byHandler] = process.argv.slice(2);
const { sessions } = new OpenAI({ maxRetries: 0 }).beta.agents;
const parameters = { type: "object", properties: { q: { type: "string" } } };
const tools = [{ type: "function", name: "lookup", description: "Looks up.", parameters }];

let id;
const creation = await sessions.create({
  agent: { model: "mock", tools },
  environment: { type: "none" },
  input: byHand,
  stream: true,
});
for await (const event of creation) {
  id ??= event.session.id;
  if (event.type !== "agent.session.requires_action") continue;
  const [{ turn_id, call_id, arguments: given }] = event.session.required_actions;
  const result = { turn_id, call_id, success: true, output: `by hand: ${given.q}` };
  await sessions.events.create(id, {
    events: [{ type: "agent.session.input.tool_result", ...result }],
  });
}

const toolHandlers = { lookup: ({ q }) => `by handler: ${q}` };
const final = await sessions.stream(id, { input: byHandler, toolHandlers }).finalResult();
const items = [];
for await (const item of sessions.items.list(id, { order: "asc", limit: 3 })) items.push(item.type);
console.log(JSON.stringify({ answer: final.outputText ?? final.output_text, items }));
