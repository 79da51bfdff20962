// Drives the browser from inside the sandbox. Each line of stdin and stdout is one message:
// JSON for requests and answers, or "C" and a CDP message to or from a remote browser.
const readline = require("node:readline");
const { perform } = require("./actions");
const { launch } = require("./launch");
const { Logins } = require("./logins");
const { Tabs } = require("./tabs");
const { explain, within } = require("./failures");

const SAVE_MS = 20_000;

const options = JSON.parse(process.argv[2]);
const send = (line) => process.stdout.write(line + "\n");
const relay = { send: (message) => send("C" + JSON.stringify(message)), close() {} };

async function start() {
  const context = await launch(options, relay);
  context.on("close", () => stop("Chromium closed or crashed."));
  const logins = new Logins(context);
  const tabs = new Tabs(context, options.remote);
  tabs.notes.push(...(await logins.restore()));
  return { tabs, logins };
}

function stop(reason) {
  console.error(reason);
  process.exit(1);
}

async function answer(request, signal) {
  const { tabs, logins } = await started;
  if (request.action === "save") return within(SAVE_MS, logins.saveAll(), signal).catch(() => {});
  const result = {};
  try {
    Object.assign(result, await perform(tabs, request, signal));
  } catch (error) {
    result.error = await explain(error, request, tabs);
  }
  if (signal.aborted) return tabs.current?.stopLoading();
  if (!result.image) {
    try {
      Object.assign(result, await tabs.current?.look(signal));
    } catch (error) {
      const reason = await explain(error, { action: "snapshot" }, tabs);
      result.error = [...new Set([result.error ?? reason, reason])].join("\n");
    }
  }
  const page = result.snapshot === undefined ? null : tabs.current?.page;
  await logins.save(page).catch((error) => {
    tabs.notes.push(`Logins could not be saved: ${error.message}`);
  });
  return { ...result, ...tabs.report() };
}

// Playwright's log of a failed start is mostly its command line.
const started = start().catch((error) => {
  const [first, ...log] = error.message.split("\n");
  stop([first, ...new Set(log.flatMap((line) => line.split("[err] ").slice(1)))].join("\n"));
});
let queue = started;
let latest;

// A page can go away under any call that nobody awaits any more.
process.on("unhandledRejection", () => {});

const lines = readline.createInterface({ input: process.stdin });
lines.on("close", () => process.exit(0));
lines.on("line", (line) => {
  if (line[0] === "C") return relay.onmessage?.(JSON.parse(line.slice(1)));
  const request = JSON.parse(line);
  latest?.abort(); // the server sends nothing else while it waits for an answer
  if (request.action === "cancel") return;
  const { signal } = (latest = new AbortController());
  queue = queue
    .then(() => signal.aborted || answer(request, signal))
    .then((result) => signal.aborted || send(JSON.stringify({ ...result, id: request.id }, whole)))
    .catch((error) => stop(error.stack));
});

// Pages can hold lone surrogates, which are not JSON to the server.
const whole = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
