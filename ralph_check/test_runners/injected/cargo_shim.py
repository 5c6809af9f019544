"""This stands on PATH as `cargo`. It starts the real one, and reads the results of `cargo test` from its output."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence

from ralph_check.test_runners.injected.session import Session, is_asked

_COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")
_PROGRAM = re.compile(r"^\s+Running (?:unittests )?(\S+\.rs) \((.*)\)$|^\s+Doc-tests ")
_RESULT = re.compile(r"^test (.+?)(?: - should panic| - compile| - compile fail)? \.\.\. ?(ignored|ok$|FAILED$)?")
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_TAKES_A_VALUE = re.compile(
    r"-[pjFZ]|--(package|exclude|features|jobs|target|target-dir|profile|manifest-path|color|config|test|bin|example|bench|message-format)"
)
_DOC = " (doc)"
_OUTCOMES = {"ignored": "skipped", "ok": "passed", "FAILED": "failed"}
_NO_MESSAGE = re.compile(r"\s*$|thread .* panicked at .*:$|note: |Test exec|stderr:")


def _real_cargo() -> str:
    """It is also taken off PATH, so that nothing which the real one starts comes back here."""
    own = os.path.dirname(sys.argv[0])
    os.environ["PATH"] = os.pathsep.join(each for each in os.environ["PATH"].split(os.pathsep) if each != own)
    return shutil.which("cargo") or "cargo"


def _workspace(cargo: str, options: Sequence[str]) -> str:
    """Its folder, at which the paths in cargo's output begin."""
    manifest = re.search(r"--manifest-path[=\0]([^\0]+)", "\0".join(options))
    where = ["--manifest-path", manifest[1]] if manifest else []
    found = subprocess.run(
        [cargo, "locate-project", "--workspace", "--message-format=plain", *where], capture_output=True
    )
    return os.path.dirname(os.fsdecode(found.stdout).strip())


def _crate_root(workspace: str, named: str, program: str) -> str:
    """cargo names it from its own package. The list of the program's sources has it first, from the workspace."""
    try:
        with open(f"{program}.d", encoding="utf-8", errors="replace") as file:
            named = re.split(r"(?<!\\) ", file.readline().partition(": ")[2].strip())[0].replace("\\ ", " ")
    except OSError:
        pass
    return os.path.realpath(os.path.join(workspace, named))


def _file_of(root: str, test: str) -> str:
    """That of the innermost module of a test's path which has a file."""
    modules = test.split("::")[:-1]
    for count in range(len(modules), 0, -1):
        for ending in (".rs", "/mod.rs"):
            if os.path.isfile(path := os.path.join(os.path.dirname(root), *modules[:count]) + ending):
                return path
    return root


class _Results:
    """A test's own output may come between its name and its result, so failures are taken from the list at the end."""

    def __init__(self, workspace: str, is_quiet: bool) -> None:
        self._workspace, self._is_quiet = workspace, is_quiet
        self._root = self._section = ""
        self._tests: dict[str, dict[str, str]] = {}
        self._examples: list[tuple[int, dict[str, str]]] = []
        self._entries: list[dict[str, str]] = []

    def _add(self, name: str, word: str | None) -> None:
        entry = {"outcome": _OUTCOMES.get(word or "", ""), "message": ""}
        self._tests[name] = entry
        if not self._root and (example := _DOCTEST.fullmatch(name)):
            path = os.path.join(self._workspace, example[1])
            entry |= {
                "file": os.path.realpath(path if os.path.exists(path) else example[1]),
                "name": f"{example[2]}{_DOC}".strip(),
            }
            self._examples.append((int(example[3]), entry))
        else:
            entry |= {"file": _file_of(self._root, name), "name": name}
            self._entries.append(entry)

    def take(self, line: str) -> bool:
        line = _COLOUR.sub("", line)
        if program := _PROGRAM.match(line):
            self._root = _crate_root(self._workspace, program[1], program[2]) if program[1] else ""
            self._tests, self._section = {}, ""
            return not self._is_quiet
        if line.startswith("test result: "):
            for entry in self._tests.values():
                entry["outcome"] = entry["outcome"] or "passed"
            self._section = ""
        elif line == "failures:":
            self._section = "failures"
        elif heading := re.fullmatch(r"---- (.*) stdout ----", line):
            self._section = heading[1]
        elif self._section == "failures" and line.strip() in self._tests:
            self._tests[line.strip()]["outcome"] = "failed"
        elif self._section in self._tests and not _NO_MESSAGE.match(line):
            entry = self._tests[self._section]
            entry["message"] = f"{entry['message']} {line.strip()}".strip()[:300]
        elif not self._section and (result := _RESULT.match(line)):
            self._add(result[1], result[2])
            return not (self._is_quiet and result[2] == "ok")
        return True

    def entries(self) -> list[dict[str, str]]:
        """Examples go by their order, since their lines move. The program died in a test that has no result."""
        examples = [entry for _, entry in sorted(self._examples, key=lambda each: each[0])]
        return [entry | {"outcome": entry["outcome"] or "failed"} for entry in (*self._entries, *examples)]


def _operands(words: Sequence[str]) -> Iterator[int]:
    """The places of the words that are no option, no option's value and no toolchain."""
    for number, (before, word) in enumerate(itertools.pairwise(["", *words])):
        if word[:1] not in ("-", "+") and not _TAKES_A_VALUE.fullmatch(before):
            yield number


def _filters(session: Session, own: Sequence[str], passed_on: Sequence[str]) -> list[str]:
    """The names to run. Beside a filter of the user's they would widen the choice, and not narrow it."""
    chosen = list((session.selection or {}).values())
    has_filter = len(list(_operands(own))) > 1
    if has_filter or any(not word.startswith("-") or word == "--exact" for word in passed_on) or None in chosen:
        return []
    names = {name.removesuffix(_DOC.strip()).strip() for each in chosen for name in each or ()}
    return sorted(names) if all(re.fullmatch(r"\w+", name) for name in names) else []


def main() -> None:
    """Run cargo with the words that are on the command line."""
    cargo, words = _real_cargo(), sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    start = next(_operands(words[:end]), end)
    runs_nothing = any(re.match(r"--(no-run|list|help|message-format|format)|-h$", word) for word in words)
    if not is_asked() or words[start : start + 1] not in (["test"], ["t"]) or runs_nothing:
        os.execv(cargo, [cargo, *words])
    session = Session(".rs")
    if session.selection == {}:
        session.end([], 0)
    # Under --quiet, cargo names neither the programs nor the tests.
    before, own, passed_on = (
        [word for word in part if word not in ("-q", "--quiet", "--no-fail-fast")]
        for part in (words[:start], words[start:end], words[end + 1 :])
    )
    results = _Results(_workspace(cargo, own), is_quiet=not {"-q", "--quiet"}.isdisjoint(words))
    passed_on += _filters(session, own, passed_on)
    # A session that ends at its first failure cannot show that there is no other.
    command = [cargo, *before, *own, "--no-fail-fast", *(["--", *passed_on] if passed_on else [])]
    exit_code = session.run(command, results.take)
    session.end(results.entries(), exit_code)
