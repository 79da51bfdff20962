// Cookies and sites' storage, kept in one small file that checkpoints hold.
const fs = require("node:fs");
const net = require("node:net");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { within } = require("./failures");

const FILE = path.join(os.homedir(), ".browser/logins.json");
const MOST_SITES = 30;
const MOST_PER_SITE = 256_000;
const EMPTY = { cookies: [], origins: [] };
const READ_STORAGE = `({
  origin: location.origin,
  localStorage: Object.entries(localStorage).map(([name, value]) => ({ name, value })),
})`;

class Logins {
  constructor(context) {
    this.context = context;
    this.state = EMPTY; // this browser's, as last saved
  }

  // Returns notes for the model.
  async restore() {
    if (!fs.existsSync(FILE)) return [];
    try {
      const { cookies, origins, url } = JSON.parse(fs.readFileSync(FILE, "utf8"));
      await this.context.setStorageState((this.state = { cookies, origins }));
      const last = url && url !== "about:blank" ? ` The last page was ${url}` : "";
      return [`The browser has started anew: logins are kept, tabs and refs are gone.${last}`];
    } catch {
      this.state = EMPTY;
      return [`${FILE} could not be read, so earlier logins are gone.`];
    }
  }

  // Every cookie, and the local storage of `page` if one is given.
  async save(page) {
    const site = page && (await within(1000, page.evaluate(READ_STORAGE)).catch(() => null));
    let { origins, url } = this.state;
    if (/^https?:/.test(site?.origin)) {
      const old = origins.find((each) => each.origin === site.origin);
      const others = origins.filter((each) => each !== old);
      origins = [...others, ...withoutBulk({ ...old, ...site })].slice(-MOST_SITES);
    }
    await this.write({ cookies: await this.context.cookies(), origins, url: page?.url() ?? url });
  }

  // With IndexedDB too. It is slow, since it visits every site that the browser has been to.
  async saveAll() {
    const { cookies, origins } = await this.context.storageState({ indexedDB: true });
    const recency = (site) => this.state.origins.findIndex((each) => each.origin === site.origin);
    const sorted = origins.sort((a, b) => recency(a) - recency(b)).flatMap(withoutBulk);
    await this.write({ cookies, origins: sorted.slice(-MOST_SITES) });
  }

  // Other threads' browsers write the file too, so only this one's changes go into it.
  async write(changes) {
    const [before, now] = [this.state, { ...this.state, ...changes }];
    if (JSON.stringify(now) === JSON.stringify(before)) return;
    const lock = await takeLock();
    try {
      const stored = readOr(before);
      const merge = (list, key) => merged(stored[list], before[list], now[list], key);
      const cookies = merge("cookies", (it) => `${[it.name, it.domain, it.path, it.partitionKey]}`);
      const origins = merge("origins", (it) => it.origin).slice(-MOST_SITES);
      const draft = `${FILE}.${process.pid}`;
      fs.mkdirSync(path.dirname(FILE), { recursive: true });
      fs.writeFileSync(draft, JSON.stringify({ cookies, origins, url: now.url }), { mode: 0o600 });
      fs.renameSync(draft, FILE);
      this.state = now;
    } finally {
      lock?.close();
    }
  }
}

function readOr(otherwise) {
  try {
    const { cookies, origins } = JSON.parse(fs.readFileSync(FILE, "utf8"));
    return { cookies: cookies.filter(Boolean), origins: origins.filter(Boolean) };
  } catch {
    return otherwise;
  }
}

// `stored`, with what differs between `before` and `now`.
function merged(stored, before, now, key) {
  const byKey = (list) => new Map(list.map((each) => [key(each), each]));
  const [all, old, kept] = [stored, before, now].map(byKey);
  for (const name of old.keys()) if (!kept.has(name)) all.delete(name);
  for (const [name, each] of kept) {
    if (JSON.stringify(each) === JSON.stringify(old.get(name))) continue;
    all.delete(name); // so that it comes last
    all.set(name, each);
  }
  return [...all.values()];
}

// The kernel frees a socket's name when its holder dies. After a second, the write goes without.
async function takeLock() {
  for (let tries = 0; tries < 100; tries++) {
    const server = net.createServer();
    const held = await new Promise((resolve) => {
      server.on("error", () => resolve(false)).listen("\0hostler-logins", () => resolve(true));
    });
    if (held) return server;
    await sleep(10);
  }
}

// Sites keep caches beside their tokens. Returns a list of one site, or none.
function withoutBulk(site) {
  if (!site.localStorage.length && !site.indexedDB?.length) return [];
  const size = (value) => JSON.stringify(value).length;
  const localStorage = site.localStorage.filter((item) => size(item) < MOST_PER_SITE / 16);
  const choices = [site, { ...site, indexedDB: [] }, { origin: site.origin, localStorage }];
  return choices.filter((each) => size(each) <= MOST_PER_SITE).slice(0, 1);
}

module.exports = { Logins };
