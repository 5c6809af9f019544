"""mocha, whose events `injected/node/runners/mocha.cjs` listens to."""

from ralph_check.test_runners.javascript import JavaScriptRunner


class Mocha(JavaScriptRunner):
    names = ("_?mocha",)
