// The open tabs, their elements' refs, and what happens in them unasked.
const { setTimeout: sleep } = require("node:timers/promises");
const { save } = require("./downloads");
const { Refusal, within } = require("./failures");

const MOST_TABS = 20;
const MOST_CHARS = 2_000_000;
const QUIET_MS = 80;
const SETTLE_MS = 3000;
const DOWNLOAD_MS = 20_000;
const SNAPSHOT_MS = 20_000;
// A line's role and quoted name, its states, and then its ref.
const WITH_REF = /^( *- '?([\w-]+(?: "(?:[^"\\\n]|\\.)*"| \/.*?\/)?) (?:\[[^\]\n]*\] )*?)\[ref=(\w+)\]/gm;

// No two elements share a ref, in any tab or page, so a stale one never hits another element.
let refCount = 0;

class Tab {
  constructor(id, page, notes) {
    Object.assign(this, { id, page, refs: new Map(), requests: new Set(), busyAt: 0 });
    const ended = (request) => this.requests.delete(request) && (this.busyAt = Date.now());
    page.on("request", (request) => {
      const awaited = ["document", "script", "xhr", "fetch"].includes(request.resourceType());
      if (awaited) this.requests.add(request);
    });
    page.on("requestfinished", ended).on("requestfailed", ended);
    page.on("response", (response) => {
      const request = response.request();
      if (request.isNavigationRequest() && request.frame() === page.mainFrame()) {
        this.status = response.status();
      }
    });
    page.on("dialog", (dialog) => {
      if (dialog.type() === "alert") notes.push(`The page alerted: ${dialog.message()}`);
      if (["alert", "beforeunload"].includes(dialog.type())) return dialog.accept();
      this.dialog = dialog;
      this.onDialog?.();
    });
    page.on("filechooser", () => {
      if (!this.uploading) notes.push("That asks for a file. Use the upload action on it.");
    });
  }

  // A dialog stops its page, and so whatever waits for the page, until it is answered.
  untilDialog(ms, work, signal) {
    const opened = new Promise((resolve) => (this.onDialog = resolve));
    return within(ms, Promise.race([work, opened]), signal);
  }

  async look(signal) {
    if (this.dialog) return {};
    const read = async () => {
      const tree = await this.page.ariaSnapshot({ mode: "ai", timeout: SNAPSHOT_MS, signal });
      const [title, born] = await this.page.evaluate("[document.title, performance.timeOrigin]");
      if (born !== this.born) Object.assign(this, { born, refs: new Map() });
      const snapshot = tree.slice(0, MOST_CHARS).replace(WITH_REF, (_, start, label, theirs) => {
        // A frame that navigates starts its own refs again.
        if (this.refs.get(theirs)?.label !== label) {
          this.refs.set(theirs, { label, ours: `e${++refCount}` });
        }
        return `${start}[ref=${this.refs.get(theirs).ours}]`;
      });
      const cut = tree.length > MOST_CHARS;
      return { snapshot, cut, title: `${title}`, document: `${this.id}/${born}` };
    };
    const again = (error) => (/navigat/.test(error.message) ? read() : Promise.reject(error));
    return this.untilDialog(SNAPSHOT_MS, read().catch(again), signal);
  }

  async find(ref) {
    const [theirs] = [...this.refs].find(([, { ours }]) => ours === ref) ?? [];
    const element = theirs && this.page.locator(`aria-ref=${theirs}`);
    if (element && (await element.count().catch(() => 0))) return element;
    throw new Refusal(`${ref} is not on this page now. Use a ref from the latest snapshot.`);
  }

  async stopLoading() {
    const stop = async () => {
      const session = await this.page.context().newCDPSession(this.page);
      await session.send("Page.stopLoading");
      await session.detach();
    };
    await within(1000, stop()).catch(() => {});
  }
}

class Tabs {
  constructor(context, remote) {
    Object.assign(this, { context, remote, all: [], notes: [], count: 0 });
    Object.assign(this, { downloading: 0, newDownloads: [] });
    // Chromium's first page is left alone, since it drops session cookies with its last window.
    context.on("page", (page) => this.add(page));
  }

  add(page) {
    if (this.all.length >= MOST_TABS) {
      this.notes.push(`A new tab was closed, since ${MOST_TABS} are open. Close some.`);
      return page.close();
    }
    const tab = new Tab(++this.count, page, this.notes);
    if (this.current) this.notes.push(`Tab ${tab.id} opened, and is now the current one.`);
    tab.before = this.current;
    this.all.push((this.current = tab));
    page.on("close", () => this.remove(tab, `Tab ${tab.id} closed.`));
    page.on("crash", () => {
      this.remove(tab, `Tab ${tab.id} crashed, perhaps for lack of memory. Navigate again.`);
      page.close();
    });
    page.on("download", (download) => {
      this.downloading++;
      const saving = save(download, this.remote).then((note) => this.notes.push(note));
      this.newDownloads.push(saving.finally(() => this.downloading--));
    });
  }

  remove(tab, note) {
    if (!this.all.includes(tab)) return;
    this.all = this.all.filter((each) => each !== tab);
    this.notes.push(note);
    if (this.current !== tab) return;
    this.current = this.all.includes(tab.before) ? tab.before : this.all.at(-1);
  }

  // Waits for what an action set off: requests, a new page or tab, and downloads.
  async settle(signal) {
    const began = Date.now();
    for (let tab; (tab = this.current) && !tab.dialog && Date.now() - began < SETTLE_MS; ) {
      const quiet = !tab.requests.size && Date.now() - Math.max(began, tab.busyAt) >= QUIET_MS;
      if (quiet && !(await this.awaitsPopup())) break;
      await sleep(10, null, { signal });
    }
    const loaded = { timeout: SETTLE_MS, signal };
    if (this.current && !this.current.dialog) {
      await this.current.page.waitForLoadState("domcontentloaded", loaded).catch(() => {});
    }
    const downloads = Promise.all(this.newDownloads.splice(0));
    await within(DOWNLOAD_MS, downloads, signal).catch(() => {});
  }

  // Playwright tells of a popup only once its first answer has come.
  async awaitsPopup() {
    this.session ??= await this.context.browser().newBrowserCDPSession();
    const { targetInfos } = await this.session.send("Target.getTargets");
    const popups = targetInfos.filter((each) => each.type === "page" && each.openerId);
    return popups.some((each) => !each.url);
  }

  report() {
    const { current: tab } = this;
    if (this.downloading) this.notes.push("A download is still going. Wait for it.");
    return {
      notes: this.notes.splice(0).slice(-20),
      tabs: this.all.map((each) => ({ id: each.id, url: each.page.url(), current: each === tab })),
      status: tab?.status,
      dialog: tab?.dialog && `${tab.dialog.type()}: ${tab.dialog.message()}`,
    };
  }
}

module.exports = { Tabs };
