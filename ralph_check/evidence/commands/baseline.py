"""The baseline: running the verify commands and the bound checks once, before any work."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.commands.failures import failures_of
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.evidence.story_checks.bindings import Binder, commands_of, is_named
from ralph_check.evidence.story_checks.bound_checks import bind_command, bind_tests
from ralph_check.model.evidence import BoundCheck, EvidenceLog
from ralph_check.model.results import Verification
from ralph_check.model.terms import Standards
from ralph_check.plans.model import Story
from ralph_check.system.text import counted, some_of
from ralph_check.tree.rules import Kind, is_code
from ralph_check.vocabulary import Author, Grade


class StartingPoint(NamedTuple):
    """What the commands gave before any work, and what the person should know of that."""

    tree: str
    results: Sequence[Verification]
    checks: Mapping[str, Sequence[BoundCheck]]
    outputs: Sequence[str]
    """The files that the verify commands write anew each time."""
    warnings: Sequence[str]


def bind_checks(
    trials: Trials, stories: Sequence[Story], among: Sequence[Story], results: Sequence[Verification]
) -> dict[str, list[BoundCheck]]:
    """The checks of each of these stories, with their form still to be fixed."""
    checks = defaultdict(list)
    binder, keys = Binder(among), {story.key for story in stories}
    for result in results:
        for key, tests in binder.tests_by_story(result.report or {}).items():
            if key in keys:
                checks[key].append(bind_tests(result.command, Author.PROJECT, "", tests))
    files = trials.own_files()
    for story in stories:
        for command, author in commands_of(trials.terms.evidence, story).items():
            checks[story.key].append(bind_command(trials.root, trials.run(command), author, files))
    return checks


def red_warning(result: Verification) -> str:
    """What it means for a run that a verify command fails before any work."""
    failing = [test.id for test in failures_of(result)]
    if not failing:
        return f"{result.command} fails already ({result.result}), so no story is accepted until it passes"
    return (
        f"{result.command} fails already, with {counted(len(failing), 'failure')}: {some_of(failing, 3)}; "
        "a story is refused for them only if it is about them, but the run cannot end complete until they pass"
    )


def _red_warnings(trials: Trials, results: Sequence[Verification]) -> Iterator[str]:
    for result in results:
        if result.is_unasked:
            yield f"{result.command} fails when ralph-check asks it for a test report, so only its exit code is used"
        if not result.passed:
            yield red_warning(result)
    if trials.terms.evidence.junit and results and not any(result.report is not None for result in results):
        yield f"no verify command wrote {some_of(list(trials.terms.evidence.junit))}; correct the junit setting"


def check_warnings(terms: Standards, log: EvidenceLog, stories: Sequence[Story], writes_checks: bool) -> Iterator[str]:
    """What the open stories' checks cannot do. With `writes_checks`, an agent will add those that are missing."""
    unproven, required = [story for story in stories if not log.failing_checks(story.key)], terms.evidence.require
    if green := [story.ref for story in unproven if story.key in log.checks]:
        yield f"the check of {some_of(green)} does not fail before the work, so it proves nothing"
    if required is Grade.PROVEN and unproven and not writes_checks:
        refs = some_of([story.ref for story in unproven])
        yield f"proven is required, but no failing check is bound to {refs}, so the run cannot end complete"
    elif required in (Grade.PASSING, Grade.TESTED) and unproven and not terms.verify:
        yield f"{required} is required, but there is no verify command, so the run cannot end complete"


def stray_tables(trials: Trials, every_story: Sequence[Story]) -> list[str]:
    """A warning for each `[stories.ID]` that names no story. The settings may serve other plans too."""
    names = [name for name in trials.terms.evidence.stories if not any(is_named(each, name) for each in every_story)]
    return [f"[stories.{name}] in the settings names no story of this plan; correct its id" for name in names]


def _written_at(path: Path) -> int:
    return path.lstat().st_mtime_ns if os.path.lexists(path) else 0


def _outputs(trials: Trials, untouched: str, tree: str) -> tuple[list[str], str]:
    """The files that the verify commands write anew each time, and the tree as that leaves it.

    A formatter changes a file only once, and a test that records what it expects makes one only once. Later changes
    to those are somebody's work, so the commands are run a second time to tell them apart.
    """
    edits = trials.change(untouched, tree).edits
    written = [path for path in edits if trials.rules.classify(path).kind is Kind.PRODUCT and not is_code(path)]
    if not written:
        return [], tree
    times = {path: _written_at(trials.root / path) for path in written if not edits[path].before.exists}
    trials.verify(attempt=2)
    again = trials.change(tree, trials.save_tree())
    made_again = {path for path, moment in times.items() if _written_at(trials.root / path) != moment}
    return [path for path in written if path in again.edits or path in made_again], again.after


def starting_point(trials: Trials, open_stories: Sequence[Story], among: Sequence[Story]) -> StartingPoint:
    """Run the commands, and keep the project as they leave it."""
    untouched = trials.save_tree()
    results = trials.verify()
    checks = bind_checks(trials, open_stories, among, results)
    tree = trials.save_tree()
    warnings = list(_red_warnings(trials, results))
    outputs: list[str] = []
    try:
        outputs, tree = _outputs(trials, untouched, tree)
    except NotCheckedError as error:
        warnings.append(f"what each story changes will not be checked, since {error}")
    fixed = {key: [check._replace(tree=tree) for check in bound] for key, bound in checks.items()}
    return StartingPoint(tree, results, fixed, outputs, warnings)
