"""Whether a result rests on a file that git ignores and that was made during the run, which nobody else would have."""

import functools
import os
from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.commands.trials import NotCheckedError, Trial
from ralph_check.model.findings import MOST_NAMED, Finding, NeedsIgnoredFiles, NotChecked
from ralph_check.test_runners.reports import is_as_good
from ralph_check.tree.saved import ABSENT


def _is_older(path: str, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime < moment
    except OSError:
        return False


def _needed(case: Case, new: list[str]) -> Iterator[Finding]:
    trials = case.trials
    for wanted in case.results:
        as_it_stands, holds = Trial(wanted.command, trials.tree), functools.partial(is_as_good, wanted=wanted)
        without = as_it_stands._replace(instead=dict.fromkeys(new, ABSENT))
        # If it fails with them too, the fault is the workspace's.
        if holds(trials.in_workspace(without)) or not holds(trials.control(as_it_stands, holds)):
            continue
        if not holds(result := trials.in_workspace(without)):
            yield NeedsIgnoredFiles(ignored=new[:MOST_NAMED], output=result.output)
            return


def ignored_files(case: Case) -> Iterator[Finding]:
    """The verify commands, without the ignored files that are new."""
    if not case.results or not case.before.tree or not case.trials.tree:
        return
    # What was written while the commands ran is their own output.
    verified_at = min(result.started_at for result in case.results)
    known = set(case.before.suite.ignored)
    new = [path for path in case.trials.ignored_files() if path not in known]
    if new := [path for path in new if _is_older(f"{case.trials.root}/{path}", verified_at)]:
        try:
            yield from _needed(case, new)
        except NotCheckedError as error:
            yield NotChecked(what="whether new ignored files are needed", why=str(error))
