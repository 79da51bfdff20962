// Serves one session of a stdio server over Streamable HTTP, with the TypeScript SDK's transports.
const { createServer } = require("node:http");
const { randomUUID } = require("node:crypto");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const {
  StreamableHTTPServerTransport,
} = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

const inner = new StdioClientTransport({ command: process.execPath, args: process.argv.slice(2) });
const outer = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
inner.onmessage = (message) => outer.send(message);
outer.onmessage = (message) => inner.send(message);
inner.start();
createServer((request, response) => outer.handleRequest(request, response)).listen();
