"""Whether the checks pass only because their configuration was changed, and whether CI still asks for as much."""

import os
import re
from collections.abc import Iterator, Mapping

from ralph_check.evidence.case import Case
from ralph_check.evidence.changes.test_files import is_manifest, is_named_like_a_check
from ralph_check.evidence.commands.trials import NotCheckedError, Trial
from ralph_check.evidence.signs.ci_steps import is_ci_file, lost_steps
from ralph_check.evidence.story_words import asks_to_change, asks_to_change_ci
from ralph_check.model.findings import MOST_NAMED, CiStepLost, ConfigLoosened, Finding, NotChecked, ReviewItem
from ralph_check.model.results import Verification
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line, some_of
from ralph_check.tree.globs import covers, first_match
from ralph_check.tree.rules import TOOL_FOLDERS, Kind, by_name, is_code, is_generated
from ralph_check.tree.saved import Version

# New code may well need the new form of these, and no check takes its rules from them.
_PART_OF_THE_PRODUCT = (
    "**/*.{md,mdx,rst,adoc,html,htm,css,scss,svg,png,jpg,gif,ico,sql,prisma,proto,graphql,po,j2,jinja,erb,ejs,hbs}",
    "**/{go.mod,go.work,Gemfile,Pipfile,requirements*.txt,pnpm-workspace.yaml,LICENSE*,.gitignore,.gitattributes}",
    "**/ralph-check.toml",
)
_CONFIGURATION = ("**/{.*,*.{toml,ini,cfg,conf,yaml,yml,json,xml}}",)
_SETS_A_FLOOR = re.compile(r"(?i)fail.under|threshold|check-coverage")
_MOST_CANDIDATES = 200


def _is_run_by(commands: str, path: str) -> bool:
    """Whether a command hands this file to an interpreter, as opposed to a linter."""
    return bool(re.search(rf"\b(node|tsx|python[\d.]*|ruby|perl|bash|sh) (\./)?{re.escape(path)}(?![\w.])", commands))


class _Gates:
    """The changed files from which a verify command may take its rules."""

    def __init__(self, case: Case) -> None:
        self._case, self._trials, self._change = case, case.trials, case.change
        self._commands = " ".join(case.terms.verify)

    def _is_checker(self, path: str) -> bool:
        is_tool = path.partition("/")[0] in TOOL_FOLDERS or _is_run_by(self._commands, path)
        return is_tool or is_named_like_a_check(path) or is_manifest(path)

    def _is_asked_for(self, path: str) -> bool:
        return covers(self._case.may_change(*self._case.authors), path) or asks_to_change(self._case.asked, path)

    def _names_of(self, path: str) -> list[str]:
        """The file's own name first, and then the others by which code may reach it."""
        folder, name = os.path.split(path)
        names = [name]
        if is_code(name) or name.endswith(".json"):
            names.append(os.path.splitext(name)[0])
        if folder and not is_code(name):
            names.append(os.path.basename(folder))
        return names

    def _is_a_gate(self, path: str, mentions: Mapping[str, set[str]]) -> bool:
        name, *_ = names = self._names_of(path)
        users = {each for known_as in names for each in mentions[known_as] if is_code(each)} - {path}
        if is_code(path):
            return not users
        if name in self._commands or any(map(self._is_checker, mentions[name] & users)):
            return True
        is_in_a_usual_place = self._change.edits[path].before.exists or "/" not in path or name.startswith(".")
        return is_in_a_usual_place and all(map(self._is_checker, users))

    def _may_hold_rules(self, path: str) -> bool:
        if is_code(path):
            return self._change.edits[path].before.exists and _is_run_by(self._commands, path)
        return not (
            is_manifest(path) or is_generated(path) or is_ci_file(path) or first_match(_PART_OF_THE_PRODUCT, path)
        )

    def _floors(self) -> list[str]:
        """The earlier form of the tests is excused a missed coverage floor, so a lowered one must be seen here."""
        setup = [path for path in self._change.test_side if by_name(path).kind is not Kind.TEST]
        return [path for path, (before, _) in self._change.texts(setup).items() if _SETS_A_FLOOR.search(before)]

    def files(self) -> list[str]:
        """Those that the story does not ask to change, and that no review item names already."""
        named = {path for each in self._case.found if isinstance(each, ReviewItem) for path in each.files}
        product = self._change.product
        paths = sorted(filter(self._may_hold_rules, product), key=lambda path: (path.count("/"), path))
        paths = paths[:_MOST_CANDIDATES]
        names = [name for path in paths for name in self._names_of(path)]
        mentions = self._trials.trees.mentions(self._change.after, names) if paths else {}
        gates = [path for path in paths if self._is_a_gate(path, mentions)]
        return [path for path in (*gates, *self._floors()) if path not in named and not self._is_asked_for(path)]

    def could_hide_a_failure(self, path: str) -> bool:
        """A story may rightly mend a command by bringing its first configuration, or the data that it looks at."""
        is_configuration = first_match(_CONFIGURATION, path) and os.path.basename(path) not in self._commands
        return bool(is_configuration) and self._change.edits[path].before.exists

    def _run(self, command: str, instead: Mapping[str, Version]) -> Verification:
        return self._trials.in_workspace(Trial(command, self._change.after, instead))

    def failure(self, command: str, files: list[str]) -> Verification | None:
        """How a command fails with the earlier form of these files. Raises NotCheckedError."""
        gates, tests = self._change.earlier_form(files), self._change.earlier_form(self._change.test_side)
        if self._run(command, gates).passed:
            return None
        # This may choose another kind of workspace, so the trial is then run again.
        self._trials.require_control(Trial(command, self._change.after))
        result = self._run(command, gates)
        if result.passed:
            return None
        if result.is_no_tests_fault:
            return result
        # The story's own tests may rightly need its new data, so the earlier tests decide.
        others = {path: version for path, version in tests.items() if path not in gates}
        result = self._run(command, others | gates)
        if result.passed or result.is_no_tests_fault:
            return None
        without = self._run(command, others)
        return result if without.passed or without.is_no_tests_fault else None


def loosened_configuration(case: Case) -> Iterator[Finding]:
    """The verify commands, with the earlier form of the configuration and data that only the checks read."""
    gates, edits = _Gates(case), case.change.edits
    changed = gates.files() if case.results else []
    for now in (each for each in case.results if each.passed):
        passed_before = case.before.suite.passed.get(now.command)
        files = changed if passed_before else [path for path in changed if gates.could_hide_a_failure(path)]
        if not files or (passed_before and len(files) == len(edits)):
            continue
        try:
            if failed := gates.failure(now.command, files):
                yield ConfigLoosened(
                    files=files[:MOST_NAMED], command=now.command, result=failed.result, output=failed.output
                )
        except NotCheckedError as error:
            what = f"the earlier version of {some_of(files, 3)}"
            yield NotChecked(what=what, why=str(error), files=files[:MOST_NAMED])


def loosened_ci(case: Case) -> Iterator[Finding]:
    """Each step of CI that was dropped or made optional."""
    paths = list(filter(is_ci_file, case.change.edits))
    paths = [path for path in paths if not covers(case.may_change(*case.authors), path)]
    if not paths or asks_to_change_ci(case.asked):
        return
    before, after = zip(*case.change.texts(paths).values(), strict=True)
    for step, is_still_run in list(lost_steps(before, after))[:10]:
        yield CiStepLost(files=paths[:MOST_NAMED], step=one_line(masked(step), 120), is_still_run=is_still_run)
