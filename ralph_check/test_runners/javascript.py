"""What Node's runners share: the way in, the report of jest and vitest, and reading their tests' source."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from ralph_check.model.results import ReportedTest
from ralph_check.system.documents import JsonObject, parse_json
from ralph_check.system.files import read_text
from ralph_check.test_runners.reports import LARGEST_REPORT, own_tests
from ralph_check.test_runners.seam import INJECTED, Call, FilePart, TestRunner
from ralph_check.tree.statements import Statement, is_source, parse

_IMPORT = re.compile(
    r"""(?m)^(?:import\s+(?P<names>[^'";]*?)\s*from\s*|(?:const|let|var)\s+(?P<bound>[^=;]*?)\s*=\s*require\()"""
    r"""['"](?P<module>[^'"\n]+)['"]\)?;?[ \t\r]*$"""
)
_TEST = re.compile(r"(await )?(it|test|specify)(\.(concurrent|skip|todo|fails|failing))?\(")
_GROUP = re.compile(r"(await )?(describe|suite|context)(\.concurrent)?\(")
_DECLARATION = re.compile(
    r"(?:async )?function (\w+)|(?:type|interface) (\w+)|const (\w+)[^(]*(?:= (?:async )?\(.*=>)?$"
)
# These are moved to the top of their file, wherever they stand.
_HOISTED = re.compile(r"\b(vi|jest)\.(mock|unmock|hoisted)\(")


def _whole(statement: Statement) -> str:
    return "{}{{{}}}".format(statement.text, ";".join(map(_whole, statement.body)))


def _parts(statements: Sequence[Statement], owner: str = "") -> Iterator[FilePart]:
    """No runner here chooses tests by name, so a test has none."""
    for each in statements:
        if _GROUP.match(each.code):
            yield FilePart(owner, each.text, each.text)
            yield from _parts(each.body, f"{owner}::{each.text}")
        elif _TEST.match(each.code):
            yield FilePart(owner, "", _whole(each), is_test=True)
        else:
            declared = _DECLARATION.match(each.code)
            yield FilePart(owner, "".join(declared.groups("")) if declared else "", _whole(each))


def _entries(file: JsonObject) -> Iterator[JsonObject]:
    tests = file.get("assertionResults") or ()
    for test in tests:
        outcome = test["status"] if test["status"] in ("passed", "failed") else "skipped"
        if outcome == "passed" and test.get("failing"):
            outcome = "expected_failure"
        message = (test.get("failureMessages") or [""])[0] or ""
        was_retried = bool(message) or test.get("invocations", 1) > 1
        yield {
            "file": file["name"],
            "name": " > ".join(filter(None, [*test["ancestorTitles"], test["title"]])),
            "outcome": outcome,
            "message": re.split(r"\n\s+at ", message)[0] if outcome == "failed" else "",
            "flaky": outcome == "passed" and was_retried,
        }
    if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
        yield {"file": file["name"], "outcome": "unloaded", "message": file.get("message") or ""}


def read_jests_format(call: Call, ending: str) -> Iterator[Sequence[ReportedTest]]:
    """The sessions that a runner has written to files with this ending."""
    for path in sorted(call.results.glob(f"*{ending}")):
        files = parse_json(read_text(path, LARGEST_REPORT), path)["testResults"]
        if entries := [entry for file in files for entry in _entries(file)]:
            yield own_tests(entries, call.place.root)


class JavaScriptRunner(TestRunner):
    """`injected/node/preload.cjs` runs first in every Node, and hands it to the file there that knows its program."""

    endings = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        preload = json.dumps(str(INJECTED / "node/preload.cjs"), ensure_ascii=False)
        option, others = f"--require {preload}", env.get("NODE_OPTIONS", "")
        return {} if option in others else {"NODE_OPTIONS": f"{others} {option}".strip()}

    def parts(self, path: str, text: str) -> set[FilePart] | None:
        if not is_source(path, text):
            return None
        parts = {
            FilePart("", name, each["module"])
            for each in _IMPORT.finditer(text)
            for name in re.findall(r"\w+", each["names"] or each["bound"] or "")
        }
        parts.add(FilePart("", "", str(len(_HOISTED.findall(text)))))
        statements = parse(path, _IMPORT.sub("", text)).statements
        return parts | set(_parts([each for each in statements if each.parent is None]))
