"""vitest, which is asked for JSON in the form that jest has by `injected/node/runners/vitest.cjs`."""

from collections.abc import Iterable, Sequence

from ralph_check.model.results import ReportedTest
from ralph_check.test_runners.javascript import JavaScriptRunner, read_jests_format
from ralph_check.test_runners.seam import Call


class Vitest(JavaScriptRunner):
    names = ("vitest",)

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        return read_jests_format(call, ".vitest")
