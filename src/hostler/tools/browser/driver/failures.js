// Errors, in words that say what to do.
const net = require("node:net");
const { stripVTControlCharacters } = require("node:util");

// Its message is for the model as it is.
class Refusal extends Error {}

// Some of Playwright's calls wait for ever on a page that hangs.
function within(ms, work, signal) {
  let timer;
  return new Promise((resolve, reject) => {
    timer = setTimeout(() => reject(new DOMException("Timed out", "TimeoutError")), ms);
    if (signal?.aborted) reject(signal.reason);
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    work.then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

async function explain(error, { action, url }, tabs) {
  if (error instanceof Refusal) return error.message;
  const [first, ...log] = stripVTControlCharacters(error.message).split("\n");
  const reason = first.replace(/^\w+\.\w+: (Error: )?/, "");
  if (/ERR_TUNNEL_CONNECTION_FAILED|ERR_HTTP_RESPONSE_CODE/.test(reason) && !tabs.remote) {
    return `${reason}\n${await askGateway(url).catch(() => "")}`.trim();
  }
  if (/crashed|has been closed/.test(reason)) return "The tab closed or crashed. Navigate again.";
  if (error.name !== "TimeoutError") return reason;
  if (action === "navigate") return "The page did not load in time. Wait, or try again.";
  if (action === "snapshot") return "The page does not respond. Wait, or use close_tab.";
  const obstacle = log.findLast((line) => /intercepts|is not |did not find|outside of/.test(line));
  const why = obstacle ? `: ${obstacle.replace(/^[\s-]+/, "")}` : "";
  return `The ${action} timed out${why}. See what is in the way, or try another element.`;
}

// Chromium drops the gateway's reason for refusing a tunnel or a loopback port.
async function askGateway(url) {
  const { hostname, port, protocol } = new URL(url);
  const proxy = new URL(process.env.https_proxy);
  const socket = net.connect({ host: proxy.hostname, port: proxy.port });
  socket.setTimeout(3000, () => socket.destroy());
  const host = `${hostname}:${port || (protocol === "http:" ? 80 : 443)}`;
  socket.write(`CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
  let answer = "";
  for await (const chunk of socket) {
    if (/^\S+ 200/.test((answer += chunk))) return "";
    if (/\r\n\r\n./.test(answer)) break;
  }
  return answer.split("\r\n\r\n")[1] ?? "";
}

module.exports = { Refusal, explain, within };
