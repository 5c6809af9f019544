"""jest, which is asked for its own JSON by `injected/node/runners/jest.cjs`."""

from collections.abc import Iterable, Sequence

from ralph_check.model.results import ReportedTest
from ralph_check.test_runners.javascript import JavaScriptRunner, read_jests_format
from ralph_check.test_runners.seam import Call


class Jest(JavaScriptRunner):
    names = ("jest",)

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        return read_jests_format(call, ".jest")
