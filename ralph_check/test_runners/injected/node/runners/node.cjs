// `node --test` starts a Node for each file, which sends it events. They are read here, on their way out, since Node
// refuses to start unless its reporters and their destinations pair up, and we cannot know how many the user has.
if (process.env.NODE_TEST_CONTEXT !== "child-v8") return;

call.begin();
if (call.selection && !call.selection.includes(call.program)) {
  call.write([]);
  process.exit(0);
}

const { deserialize } = require("v8");
const file = call.program;
const results = [];
let names = [];

// An event is two bytes of header and four of length, and then a value with the same header.
function eventIn(chunk) {
  const isEvent = Buffer.isBuffer(chunk) && chunk.length > 6 && chunk[0] === 0xff && chunk[6] === 0xff;
  return isEvent ? deserialize(chunk.subarray(6)) : {};
}

// An error is a byte for its kind, and then, for the kind 0, the descriptors of its properties.
function propertiesOf(error) {
  if (!(error instanceof Uint8Array) || error[0] !== 0) return {};
  const entries = Object.entries(deserialize(error.subarray(1)).properties || {});
  return Object.fromEntries(entries.map(([name, descriptor]) => [name, descriptor.value]));
}

function note({ type, data }) {
  if (!["test:start", "test:pass", "test:fail"].includes(type)) return;
  names = [...names.slice(0, data.nesting), data.name];
  if (type === "test:start") return;
  const error = propertiesOf(data.details && data.details.error);
  const isGroup = data.details && data.details.type === "suite";
  if (isGroup && (type === "test:pass" || error.failureType === "subtestsFailed")) return;
  const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
  const message = call.oneLine(propertiesOf(error.cause).message || error.message);
  results.push({ file, name: names.join(" > "), outcome, message });
}

const { write } = process.stdout;
process.stdout.write = function (chunk, ...more) {
  try {
    note(eventIn(chunk));
  } catch {
    // A test has written bytes of its own that begin as an event does.
  }
  return write.call(this, chunk, ...more);
};

let crash = "";
process.on("uncaughtExceptionMonitor", (error) => (crash = call.oneLine(error && error.message)));
process.on("exit", (code) => {
  const hasFailed = (process.exitCode || code) && !results.some((each) => each.outcome === "failed");
  call.write(hasFailed ? [...results, { file, outcome: "unloaded", message: crash }] : results);
});
