// What a model can do in a tab.
const fs = require("node:fs");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { Refusal } = require("./failures");

const ACT_MS = 5000;
const LOAD_MS = 30_000;
const MOST_HEIGHT = 4000;
const MOST_REMOTE_UPLOAD = 50_000_000;
const HISTORY = { back: "goBack", forward: "goForward", reload: "reload" };
const DIRECTIONS = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] };

// Each gets the request, with its `page`, its `element` if it names one, and Playwright's `limits`.
const ACTIONS = {
  async navigate({ page, url, signal }, tab, tabs) {
    const limits = { waitUntil: "domcontentloaded", timeout: LOAD_MS, signal };
    try {
      if (Object.hasOwn(HISTORY, url)) await page[HISTORY[url]](limits);
      else if (url) await page.goto(url, limits);
    } catch (error) {
      if (error.name === "TimeoutError") await tab.stopLoading();
      if (/Download is starting/.test(error.message)) return;
      await tabs.settle(signal); // or Chromium's error page would cut the next navigation short
      throw error;
    }
  },
  // `settle` waits for the next page, so a slow one does not fail a click that was made.
  click: ({ element, limits }) => element.click({ ...limits, noWaitAfter: true }),
  double_click: ({ element, limits }) => element.dblclick(limits),
  hover: ({ element, limits }) => element.hover(limits),
  async type({ page, element, text, submit, limits }) {
    await element?.fill(text, limits);
    for (const key of element ? "" : text) {
      limits.signal.throwIfAborted();
      await page.keyboard.type(key);
    }
    if (submit) await page.keyboard.press("Enter");
  },
  async press({ page, element, text, limits }) {
    await element?.focus(limits);
    await page.keyboard.press(text);
  },
  async select({ element, values, limits }) {
    await element.selectOption(values, limits);
  },
  async scroll({ page, element, text, limits }) {
    if (!text && element) return element.scrollIntoViewIfNeeded(limits);
    const { width, height } = page.viewportSize();
    const [x, y] = DIRECTIONS[text || "down"];
    await (element ? element.hover(limits) : page.mouse.move(width / 2, height / 2));
    await page.mouse.wheel(x * width * 0.8, y * height * 0.8);
    await sleep(150); // the wheel returns before the page has moved
  },
  async wait({ page, text, seconds, signal }) {
    if (!text) return sleep((seconds ?? 2) * 1000, null, { signal });
    const shows = (frame) => frame.getByText(text).filter({ visible: true }).count().catch(() => 0);
    const end = Date.now() + (seconds ?? 10) * 1000;
    while (!(await Promise.all(page.frames().map(shows))).some(Boolean)) {
      if (Date.now() > end) throw new Refusal("That text did not appear in time.");
      await sleep(100, null, { signal });
    }
  },
  async upload({ page, element, values, limits }, tab, tabs) {
    const paths = values.map((each) => path.resolve(each));
    const missing = paths.find((each) => !fs.statSync(each, { throwIfNoEntry: false })?.isFile());
    if (missing) throw new Refusal(`${missing} is not a file.`);
    // A remote browser would take a path for one of its own machine's.
    const files = tabs.remote ? contentsOf(paths) : paths;
    tab.uploading = true;
    try {
      if (await element.evaluate((node) => node.type === "file", null, limits)) {
        await element.setInputFiles(files, { ...limits, timeout: LOAD_MS });
      } else {
        const opened = page.waitForEvent("filechooser", limits).catch(() => {
          throw new Refusal("That element asks for no file. Give the ref of one that does.");
        });
        const [chooser] = await Promise.all([opened, element.click(limits)]);
        await chooser.setFiles(files, { ...limits, timeout: LOAD_MS });
      }
      tabs.notes.push(`Attached ${paths.join(", ")}`);
    } finally {
      tab.uploading = false;
    }
  },
  async screenshot({ page, element, full_page: fullPage, path: file, signal }, _, tabs) {
    const options = { type: "png", timeout: LOAD_MS, signal, path: file || undefined };
    if (fullPage && !element) {
      const { width } = page.viewportSize();
      Object.assign(options, { fullPage, clip: { x: 0, y: 0, width, height: MOST_HEIGHT } });
      if ((await page.evaluate("document.documentElement.scrollHeight")) > MOST_HEIGHT) {
        tabs.notes.push(`This is the top ${MOST_HEIGHT} pixels. Scroll to see the rest.`);
      }
    }
    const image = await (element ?? page).screenshot(options);
    if (file) tabs.notes.push(`Saved as ${path.resolve(file)}`);
    return { image: image.toString("base64") };
  },
};

function contentsOf(paths) {
  if (paths.reduce((sum, each) => sum + fs.statSync(each).size, 0) > MOST_REMOTE_UPLOAD) {
    throw new Refusal("A remote browser takes at most 50 MB in one upload.");
  }
  return paths.map((each) => ({ name: path.basename(each), buffer: fs.readFileSync(each) }));
}

async function perform(tabs, request, signal) {
  const { action } = request;
  await chooseTab(tabs, request);
  const tab = tabs.current;
  const { page, dialog } = tab;
  if (action === "close_tab") return page.close();
  if (action === "snapshot" || (action === "navigate" && !request.url)) return;
  if (action === "accept" || action === "dismiss") {
    if (!dialog) throw new Refusal("No dialog is open.");
    tab.dialog = undefined;
    await (action === "accept" ? dialog.accept(request.text ?? undefined) : dialog.dismiss());
    return tabs.settle(signal);
  }
  if (dialog) throw new Refusal("A dialog is in the way.");
  tab.requests.clear(); // those from before, such as long polls, are not this action's
  const act = async () => {
    const element = request.ref ? await tab.find(request.ref) : undefined;
    const limits = { timeout: ACT_MS, signal };
    return ACTIONS[action]({ ...request, page, element, limits, signal }, tab, tabs);
  };
  const patience = LOAD_MS + ACT_MS + (request.seconds ?? 0) * 1000;
  const result = await tab.untilDialog(patience, act(), signal).catch((error) => {
    // A button may close its own window.
    if (!(action === "click" && page.isClosed())) throw error;
  });
  if (action === "screenshot") return result;
  await tabs.settle(signal);
}

async function chooseTab(tabs, { tab: id, new_tab: isNew, action }) {
  if (id != null) {
    const tab = tabs.all.find((each) => each.id === id);
    if (!tab) throw new Refusal(`There is no tab ${id}.`);
    await (tabs.current = tab).page.bringToFront();
  } else if (isNew || !tabs.current) {
    if (action === "close_tab") throw new Refusal("No tab is open.");
    const page = await tabs.context.newPage();
    if (tabs.current.page !== page) throw new Refusal("There is no room for another tab.");
  }
}

module.exports = { perform };
