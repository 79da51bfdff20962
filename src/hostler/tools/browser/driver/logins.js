// Cookies and sites' storage, kept in one small file that checkpoints hold.
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const FILE = path.join(os.homedir(), ".browser/logins.json");
const MOST_PER_SITE = 256_000;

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

  async saveCookies(url) {
    this.write({ cookies: await this.context.cookies(), url });
  }

  // Slower, since it visits every site that the browser has been to.
  async saveAll() {
    const { cookies, origins } = await this.context.storageState({ indexedDB: true });
    this.write({ cookies, origins: origins.flatMap(withoutBulk) });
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

// Sites keep caches beside their tokens.
function withoutBulk(site) {
  const size = (value) => JSON.stringify(value).length;
  const localStorage = site.localStorage.filter((item) => size(item) < MOST_PER_SITE / 16);
  const choices = [site, { ...site, indexedDB: [] }, { origin: site.origin, localStorage }];
  return choices.find((each) => size(each) <= MOST_PER_SITE) ?? [];
}

module.exports = { Logins };
