// Starts Chromium, or connects to a remote one.
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const VIEWPORT = { width: 1280, height: 800 };
const DEBIAN = "/usr/lib/chromium/chromium";
const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
// To fit in a sandbox's /tmp and its limit on threads.
const SMALL = ["--disable-gpu", "--disk-cache-size=50000000", "--renderer-process-limit=8"];
// Chromium's own services get a port that it refuses to dial, so that only pages make requests.
const NOWHERE = "http://127.0.0.1:1/";
const QUIET = [
  `--gaia-url=${NOWHERE}`,
  `--gcm-checkin-url=${NOWHERE}`,
  `--component-updater=url-source=${NOWHERE}`,
];

async function launch(options, relay) {
  const { chromium } = require(options.playwright);
  if (options.remote) {
    const browser = await chromium.connectOverCDP(relay);
    return browser.newContext({ viewport: VIEWPORT, acceptDownloads: false });
  }
  // The profile and its caches stay in /tmp, out of checkpoints.
  const home = os.tmpdir();
  const profile = path.join(home, "profile");
  fs.mkdirSync(path.join(profile, "Default"), { recursive: true });
  fs.writeFileSync(path.join(profile, "Default/Preferences"), JSON.stringify(preferences()));
  const state = { network_time: { network_time_queries_enabled: false } };
  fs.writeFileSync(path.join(profile, "Local State"), JSON.stringify(state));
  const { https_proxy: server, no_proxy: bypass } = process.env;
  return chromium.launchPersistentContext(profile, {
    executablePath: findProgram(options.programs, options.missing),
    args: [...SMALL, ...QUIET, ...options.arguments],
    env: { ...process.env, HOME: home },
    proxy: server ? { server, bypass } : undefined,
    viewport: VIEWPORT,
    timeout: 60_000,
  });
}

function preferences() {
  const bundle = fs.existsSync(BUNDLE) ? fs.readFileSync(BUNDLE, "latin1") : "";
  const found = bundle.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)-----END/g);
  return {
    // Chromium ignores the system's bundle, which is where the gateway's authority is.
    certificates: { ca_certificates: [...found].map((match) => match[1].replace(/\s/g, "")) },
    plugins: { always_open_pdf_externally: true },
    alternate_error_pages: { enabled: false }, // they would probe for a captive portal
    autofill: { profile_enabled: false, credit_card_enabled: false },
    credentials_enable_service: false,
    profile: { password_manager_leak_detection: false }, // it would ask Google after each login
    safebrowsing: { enabled: false },
    search: { suggest_enabled: false },
    net: { network_prediction_options: 2 },
  };
}

function findProgram(names, missing) {
  const folders = process.env.PATH.split(":");
  const paths = names.flatMap((name) => folders.map((folder) => path.resolve(folder, name)));
  const found = paths.find((each) => fs.existsSync(each));
  if (!found) throw new Error(missing);
  // Debian's launcher fails without its folder in /etc, and adds only flags for a desktop.
  return /^(\/usr)?\/bin\/chromium$/.test(found) && fs.existsSync(DEBIAN) ? DEBIAN : found;
}

module.exports = { launch };
