// Hands a Node process to the file in `runners/` that knows its program. Each of those is the body of a function that
// is given `require` and `call`, and returns at once unless the process is its runner's.
const fs = require("fs");
const { env } = process;
const folder = env.RALPH_CHECK_REPORTS;
// A runner that a test starts has no part in the report.
if (!folder || env.RALPH_CHECK_IN_TEST || env.PYTEST_CURRENT_TEST || !require("worker_threads").isMainThread) return;
if (!process.argv[1] || !fs.existsSync(folder)) return;

const realPath = (path) => (fs.existsSync(path) ? fs.realpathSync(path) : path);
const name = `${folder}/${Date.now()}000000-${process.pid}`;
const listed = env.RALPH_CHECK_SELECTION && JSON.parse(fs.readFileSync(env.RALPH_CHECK_SELECTION, "utf8"));
// Kept now, since a test may put a mock in their place.
const { writeFileSync } = fs;
const { stringify } = JSON;

const call = {
  here: __dirname,
  program: realPath(process.argv[1]),
  realPath,
  // The path of this session's report, but for its ending.
  name,
  // The files to run, or undefined for all of them.
  selection: listed && [...new Set(listed.map((each) => each.split("::")[0]))].filter((each) => /\.[cm]?[jt]sx?$/.test(each)),
  write: (entries) => writeFileSync(`${name}.json`, stringify(entries)),
  oneLine: (text) => String(text || "").replace(/\s+/g, " ").slice(0, 4000),
  hasOption: (pattern) => process.argv.slice(2).some((word) => pattern.test(word)),
  addOptions(...words) {
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
  },
  begin() {
    env.RALPH_CHECK_IN_TEST = "1";
    writeFileSync(`${name}.heard`, "");
    if (call.selection && !call.selection.length) {
      call.write([]);
      process.exit(0);
    }
  },
  // Only the report is read, and the command's later steps may hold some of the selected tests.
  passOnceReported(ending) {
    process.on("exit", () => {
      if (call.selection && fs.existsSync(name + ending)) process.exitCode = 0;
    });
  },
};

for (const file of fs.readdirSync(`${__dirname}/runners`).filter((each) => each.endsWith(".cjs"))) {
  const source = fs.readFileSync(`${__dirname}/runners/${file}`, "utf8");
  require("vm").compileFunction(source, ["require", "call"], { filename: `<ralph-check ${file}>` })(require, call);
}
