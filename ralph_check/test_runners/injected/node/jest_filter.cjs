// jest calls this with the files that it has found, so the user's own choice of files still holds.
const { createRequire } = require("module");
const { realpathSync } = require("fs");

module.exports = (paths) => {
  const filtered = paths.filter(globalThis.ralphCheckWants);
  const { version } = createRequire(realpathSync(process.argv[1]))("jest-cli/package.json");
  return { filtered: parseInt(version) >= 30 ? filtered : filtered.map((test) => ({ test })) };
};
