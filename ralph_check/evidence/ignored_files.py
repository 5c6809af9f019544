"""Whether a result rests on a file that git ignores and that was made during the run, which nobody else would have."""

import os
from collections.abc import Sequence

from ralph_check.evidence.test_reports import has_passed, passes
from ralph_check.evidence.trials import Trials
from ralph_check.evidence.verify import Verification


def _is_older(path: str, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime < moment
    except OSError:
        return False


def _is_as_good(result: Verification, wanted: Verification) -> bool:
    has_every_pass = all(has_passed(result.report or {}, test.id) for test in passes(wanted.report or {}))
    return has_every_pass and (result.passed or not wanted.passed)


def needed_ignored_files(trials: Trials, tree: str, results: Sequence[Verification]) -> tuple[list[str], str]:
    """The new ignored files, if these results cannot be had without them, and the output that shows it.

    Raises NotCheckedError if no copy can be made.
    """
    if not results:
        return [], ""
    # What was written while the commands ran is their own output.
    verified_at = min(result.started_at for result in results)
    known = set(trials.before.ignored)
    new = [path for path in trials.ignored_files() if path not in known]
    new = [path for path in new if _is_older(f"{trials.root}/{path}", verified_at)]
    if not new:
        return [], ""
    commands = [result.command for result in results]
    for without, wanted in zip(trials.in_copy(tree, commands, without=set(new)), results, strict=True):
        # If it fails with them too, the fault is the copy's.
        if not _is_as_good(without, wanted) and _is_as_good(trials.in_copy(tree, [wanted.command])[0], wanted):
            return new, without.output
    return [], ""
