// Every Node that a verify command starts loads this first, through NODE_OPTIONS.
// Our code runs under a name that is no file's, so that the user's coverage does not measure it.
const source = require("fs").readFileSync(`${__dirname}/dispatch.cjs`, "utf8");
require("vm").compileFunction(source, ["require", "__dirname"], { filename: "<ralph-check>" })(require, __dirname);
