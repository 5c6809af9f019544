"""Work of a run that is in no commit."""

import os
from collections.abc import Collection, Iterator
from pathlib import PurePath

from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.findings import ReviewItem, Uncommitted
from ralph_check.system.git import STATUS, Git, GitStatus, repository_top


def uncommitted_work(trials: Trials, log: EvidenceLog, only: Collection[str] | None = None) -> Iterator[ReviewItem]:
    """An item for each story that is the last to have changed a file which differs from the last commit.

    If only some files can be a story's, `only` has their paths from the repository's top.
    """
    top = repository_top(trials.root)
    status = Git(trials.root).answer(*STATUS, "--", ".") if top else None
    if not top or not status:
        return
    worked_on = [story for story in log.stories.values() if story.after]
    try:
        ours = list(trials.change(log.launch_tree, log.tree).edits)
        changed = GitStatus.parse(status).changed
        dirty = {os.path.relpath(top / path, trials.root) for path in changed if only is None or path in only}
        # git names a submodule, and not the files in it.
        left = {path for path in ours if path in dirty or any(str(each) in dirty for each in PurePath(path).parents)}
        for story in reversed(worked_on):
            if not left:
                return
            is_first = story is worked_on[0]
            files = left if is_first else left & trials.change(story.before, log.tree).edits.keys()
            if files:
                yield Uncommitted(story=story.id, files=sorted(files)[:200])
            left = left - files
    except NotCheckedError:
        return
