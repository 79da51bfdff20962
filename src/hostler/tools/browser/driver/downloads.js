// Puts a download in the workspace, under a name that replaces nothing.
const fs = require("node:fs");
const path = require("node:path");

const FOLDER = path.resolve("downloads");

// Returns a note for the model.
async function save(download, remote) {
  const name = path.basename(download.suggestedFilename()) || "download";
  if (remote) {
    const why = "a remote browser would keep it on its own machine";
    return `${name} was not downloaded: ${why}. Fetch it with bash: ${download.url()}`;
  }
  try {
    const source = await download.path();
    await fs.promises.mkdir(FOLDER, { recursive: true });
    const { name: stem, ext } = path.parse(name);
    for (let count = 1; ; count++) {
      const target = path.join(FOLDER, count > 1 ? `${stem}-${count}${ext}` : name);
      try {
        await fs.promises.copyFile(source, target, fs.constants.COPYFILE_EXCL);
        return `Downloaded ${target} (${fs.statSync(target).size} bytes).`;
      } catch (error) {
        if (error.code !== "EEXIST") throw error;
      }
    }
  } catch (error) {
    return `The download of ${name} failed: ${error.message}`;
  } finally {
    download.delete();
  }
}

module.exports = { save };
