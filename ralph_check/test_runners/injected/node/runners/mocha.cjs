const home = /^(.*\/mocha)\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.c?js)$/.exec(call.program);
if (!home || call.hasOption(/^--?(version|help|watch|list-\w+|dry-run|[Vhw])$/)) return;

const Mocha = require([`${home[1]}/lib/mocha.cjs`, `${home[1]}/lib/mocha.js`].find(require("fs").existsSync));
const { loadFilesAsync, run } = Mocha.prototype;
const isWanted = (file) => !call.selection || call.selection.includes(call.realPath(file));
const results = [];
const unloaded = [];

// mocha gives up at the first file that does not load, and says nothing of the others.
Mocha.prototype.loadFilesAsync = async function (...options) {
  const { files } = this;
  for (const file of files) {
    this.files = [file];
    await loadFilesAsync.apply(this, options).catch((error) => {
      if (!isWanted(file)) return;
      console.error(error);
      unloaded.push({ file: call.realPath(file), outcome: "unloaded", message: call.oneLine(error && error.message) });
    });
  }
  this.files = files;
};

// Every file is loaded, since one may hold no more than hooks for the others.
function keepWanted(suite) {
  suite.tests = suite.tests.filter((test) => !test.file || isWanted(test.file));
  suite.suites.forEach(keepWanted);
}

function note(test, outcome, error, more) {
  const [file, name] = [call.realPath(test.file || ""), test.titlePath().join(" > ")];
  results.push({ file, name, outcome, message: call.oneLine(error && error.message), ...more });
}

function noteFailure(runnable, error) {
  if (runnable.type !== "hook" || !runnable.parent.eachTest) return note(runnable, "failed", error);
  const untried = [];
  runnable.parent.eachTest((test) => test.state || test.isPending() || untried.push(test));
  for (const test of untried.length ? untried : [runnable]) note(test, "failed", error, { in_setup: true });
}

Mocha.prototype.run = function (done) {
  Object.assign(Mocha.prototype, { loadFilesAsync, run });
  call.begin();
  keepWanted(this.suite);
  const runner = run.call(this, (failures) => {
    if (results.length || unloaded.length || call.selection) call.write([...unloaded, ...results]);
    done(call.selection ? 0 : failures + unloaded.length);
  });
  runner.on("pass", (test) => note(test, "passed", null, { flaky: test.currentRetry() > 0 }));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", noteFailure);
  return runner;
};
