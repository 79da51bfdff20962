// Cookies and sites' storage, kept in one small file that checkpoints hold.
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { within } = require("./failures");

const FILE = path.join(os.homedir(), ".browser/logins.json");
const MOST_SITES = 30;
const MOST_PER_SITE = 256_000;
const READ_STORAGE = `({
  origin: location.origin,
  localStorage: Object.entries(localStorage).map(([name, value]) => ({ name, value })),
})`;

class Logins {
  constructor(context) {
    this.context = context;
    this.state = { cookies: [], origins: [] };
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
      this.state = { cookies: [], origins: [] };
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
    this.write({ cookies: await this.context.cookies(), origins, url: page?.url() ?? url });
  }

  // With IndexedDB too. It is slow, since it visits every site that the browser has been to.
  async saveAll() {
    const { cookies, origins } = await this.context.storageState({ indexedDB: true });
    const recency = (site) => this.state.origins.findIndex((each) => each.origin === site.origin);
    const sorted = origins.sort((a, b) => recency(a) - recency(b)).flatMap(withoutBulk);
    this.write({ cookies, origins: sorted.slice(-MOST_SITES) });
  }

  write(changes) {
    const text = JSON.stringify(Object.assign(this.state, changes));
    if (text === this.written) return;
    fs.mkdirSync(path.dirname(FILE), { recursive: true });
    fs.writeFileSync(`${FILE}.${process.pid}`, text, { mode: 0o600 });
    fs.renameSync(`${FILE}.${process.pid}`, FILE);
    this.written = text;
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
