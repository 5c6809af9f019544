// Node loads this before a script. It records each file that is looked for, as bash would trace it.
const fs = require("fs");
const { resolve } = require("path");

const trace = fs.openSync(process.env.RALPH_CHECK_TRACE, "a");
const write = fs.writeSync;

function recordCalls(module, name) {
  const original = module[name];
  module[name] = Object.assign(function (path, ...rest) {
    if (typeof path === "string") write(trace, `+ test -e '${resolve(path)}'\n`);
    return original.call(this, path, ...rest);
  }, original);
}

for (const name of ["readFile", "stat", "lstat", "access", "readdir"]) {
  recordCalls(fs, name);
  recordCalls(fs, `${name}Sync`);
  recordCalls(fs.promises, name);
}
recordCalls(fs, "existsSync");

const { Socket } = require("net");
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...given) {
  const [options] = given.flat();
  if (options && options.port) write(trace, `+ connect tcp://${options.host || "localhost"}\n`);
  return connect.apply(this, given);
};
require("module").syncBuiltinESMExports();
