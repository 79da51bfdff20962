// Files, skills and a worker, through the TypeScript SDK. Prints what it saw as JSON.
import Anthropic, { toFile } from "@anthropic-ai/sdk";

const [environmentId, environmentKey, writing, working] = process.argv.slice(2);
const client = new Anthropic({ maxRetries: 0 });
const { agents, environments, sessions } = client.beta;
const text = (name, content) => toFile(Buffer.from(content), name);

const upload = await client.files.upload({ file: await text("data.csv", "1,2") });
const manual = "---\nname: greeting\ndescription: Greets.\n---\nSay hello.";
const skill = await client.skills.create({ files: [await text("greeting/SKILL.md", manual)] });
const agent = await agents.create({
  name: "typed",
  model: "mock",
  tools: [{ type: "agent_toolset_20260401" }],
  skills: [{ type: "custom", skill_id: skill.id }],
});

async function turn(prompt, options) {
  const { id } = await sessions.create({ agent: agent.id, ...options });
  const stream = await sessions.events.stream(id);
  const content = [{ type: "text", text: prompt }];
  await sessions.events.send(id, { events: [{ type: "user.message", content }] });
  for await (const event of stream) {
    if (event.type === "session.status_idle" && event.stop_reason.type !== "requires_action") break;
  }
  return id;
}

const scope_id = await turn(writing, {
  environment_id: (await environments.create({ name: "cloud" })).id,
  resources: [{ type: "file", file_id: upload.id, mount_path: "data.csv" }],
});
const outputs = {};
for await (const file of client.beta.files.list({ scope_id })) {
  outputs[file.filename] = await (await client.files.download(file.id)).text();
}

const stop = new AbortController();
const worker = environments.work.worker({ environmentId, environmentKey, workdir: "." });
const running = worker.run(stop.signal);
const served = await turn(working, { environment_id: environmentId });
stop.abort();
await running.catch((error) => {
  if (!/abort/i.test(error.constructor.name + error.name)) throw error;
});
const { state } = await environments.work.retrieve(served, { environment_id: environmentId });
console.log(JSON.stringify({ outputs, state }));
