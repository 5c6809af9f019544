"""Whether a result rests on a file that git ignores and that was made during the run, which nobody else would have."""

import os
from collections.abc import Sequence

from ralph_check.evidence.trials import Trials, is_as_good
from ralph_check.evidence.verify import Verification


def _is_older(path: str, moment: float) -> bool:
    try:
        return os.lstat(path).st_ctime < moment
    except OSError:
        return False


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
    for without, wanted in zip(trials.in_workspace(tree, commands, without=set(new)), results, strict=True):
        # If it fails with them too, the fault is the copy's.
        if not is_as_good(without, wanted) and is_as_good(trials.in_workspace(tree, [wanted.command])[0], wanted):
            return new, without.output
    return [], ""
