// A reporter for `node --test` that writes the same as ralph_check_reporter.py.
// Node 20's own JUnit names no file, and counts a file that holds no test as a test that passed.
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

function outcomeOf(passed, data) {
  if (data.skip || data.todo) return "skipped";
  return passed ? "passed" : "failed";
}

export default async function* report(events) {
  const results = [];
  const namesByFile = new Map();
  for await (const { type, data } of events) {
    if (!["test:start", "test:pass", "test:fail"].includes(type)) continue;
    const names = [...(namesByFile.get(data.file) ?? []).slice(0, data.nesting), data.name];
    namesByFile.set(data.file, names);
    if (type === "test:start") continue;
    const passed = type === "test:pass";
    const error = data.details?.error;
    const message = String(error?.cause?.message ?? error?.message ?? "").replace(/\s+/g, " ").slice(0, 4000);
    const isOnlyAGroup = data.details?.type === "suite" && (passed || error?.failureType === "subtestsFailed");
    if (data.nesting === 0 && resolve(data.name) === data.file) {
      if (!passed) results.push({ file: data.file, name: "", outcome: "unloaded", message });
    } else if (!isOnlyAGroup) {
      results.push({ file: data.file, name: names.join(" > "), outcome: outcomeOf(passed, data), message });
    }
  }
  const folder = process.env.RALPH_CHECK_REPORTS;
  if (folder) writeFileSync(join(folder, `${Date.now()}000000-${process.pid}.json`), JSON.stringify(results));
}
