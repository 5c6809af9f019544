"""`go test -exec` starts this with one package's test program, in that package's folder."""

import glob
import os
import re
import sys

from ralph_check.test_runners.injected.session import Session, is_asked

_FUNCTION = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_MARK = re.compile(r"(?:=== (RUN|CONT|NAME|PAUSE) +(\S*)|--- (PASS|FAIL|SKIP): (\S+) \(.*\))$")
_OUTCOMES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def _files_by_function() -> dict[str, str]:
    files: dict[str, str] = {}
    for name in sorted(glob.glob("*_test.go")):
        with open(name, encoding="utf-8", errors="replace") as file:
            files |= dict.fromkeys(_FUNCTION.findall(file.read()), os.path.realpath(name))
    return files


class _Results:
    """A test that has begun and has no result is one in which the program died."""

    def __init__(self, is_verbose: bool) -> None:
        self._is_verbose, self._current = is_verbose, ""
        self.outcomes: dict[str, str] = {}
        self.messages: dict[str, str] = {}

    def take(self, line: str) -> bool:
        found = _MARK.search(line)
        if not found:
            if self._current and line.strip():
                self.messages.setdefault(self._current, line.strip()[:4000])
            return True
        step, name, result, finished = found.groups()
        if step:
            self._current = name
            if step == "RUN" and self.outcomes.get(name) != "failed":
                self.outcomes[name] = ""
        elif self.outcomes.get(finished) == "":
            self.outcomes[finished] = _OUTCOMES[result]
        return self._is_verbose or result == "FAIL" or bool(line[: found.start()].strip())

    def entries(self, files: dict[str, str]) -> list[dict[str, str]]:
        entries = []
        for name, outcome in self.outcomes.items():
            function, _, case = name.partition("/")
            # A fuzz test is one test, whatever its seeds are.
            if function in files and not (case and function.startswith("Fuzz")):
                message = self.messages.get(name, "") if outcome in ("", "failed") else ""
                shown = f"{function}[{case}]" if case else function
                entries.append(
                    {"file": files[function], "name": shown, "outcome": outcome or "failed", "message": message}
                )
        return entries


def main() -> None:
    """Run the program that is named on the command line."""
    program, *options = sys.argv[1:]
    given = {option.partition("=")[0] for option in options}
    if not is_asked() or "-test.paniconexit0" not in given or not given.isdisjoint(("-test.list", "-test.fuzz")):
        os.execv(program, sys.argv[1:])
    session, files = Session(".go"), _files_by_function()
    added = [] if "-test.v" in given else ["-test.v=true"]
    if session.selection is not None:
        chosen = session.selection
        names = [name for name, file in files.items() if file in chosen and name in (chosen[file] or [name])]
        if not names:
            session.end([], 0)
        added += [] if "-test.run" in given else [f"-test.run=^({'|'.join(names)})$"]
    results = _Results(is_verbose="-test.v" in given)
    exit_code = session.run([program, *added, *options], results.take)
    entries = results.entries(files)
    # The program may fail after its last test, as when the race detector or TestMain has its say.
    if exit_code and not any(each["outcome"] == "failed" for each in entries) and session.selection is not None:
        entries = []
    session.end(entries, exit_code)
