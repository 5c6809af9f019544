"""A person's acceptance of a story that has been rewritten since, while no agent was at work."""

import contextlib
from pathlib import Path

from ralph_check.ledger.records import Run
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog, StoryEvidence
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.tree.rules import FileRules
from ralph_check.vocabulary import ReadBy


class _Rewrites:
    """What differs from the project as the run left it. What a later story changed has been weighed already."""

    def __init__(self, root: Path, rules: FileRules, log: EvidenceLog) -> None:
        from ralph_check.ledger.saved_trees import trees_of  # Slow to import, and every check loads this module.

        self._trees = trees = trees_of(root)
        self._rules, self._now = rules, trees.save()
        self._left_at = log.left_at or log.tree
        self._changed = trees.work(self._left_at, self._now, rules).keys()

    def bear_on(self, found: StoryEvidence) -> bool:
        opinion, trees = found.opinion, self._trees
        if found.read_by is not ReadBy.PERSON or opinion is None or self._changed.isdisjoint(opinion.files):
            return False
        # Slow to import, and seldom needed.
        from ralph_check.evidence.changes.change import Change
        from ralph_check.evidence.changes.rewrites import rewriting

        own = [Change(trees, *pair, self._rules, ()) for pair in found.changes]
        # The person may have changed it first, and accepted it then.
        since = [Change(trees, tree, self._now, self._rules, ()) for tree in (self._left_at, opinion.tree) if tree]
        return all(any(rewriting(each, later).is_touched for each in own) for later in since)


def with_lapses(project: Project, run: Run) -> Run:
    """The run, with each such acceptance outdated. Nothing is recorded."""
    log = run.evidence
    if log is None or not log.tree or not any(each.read_by is ReadBy.PERSON for each in log.stories.values()):
        return run
    lapsed: dict[str, StoryEvidence] = {}
    # Without the trees nothing is known of the files, and the merge answer says so.
    with contextlib.suppress(RalphError, OSError):
        rewrites = _Rewrites(project.root, file_rules(project, run.terms, log), log)
        lapsed = {key: found.outdated() for key, found in log.stories.items() if rewrites.bear_on(found)}
    titles = {(each.id, each.title) for each in lapsed.values()}
    shown = [each.outdated() if (each.id, each.title) in titles else each for each in log.shown.stories]
    log = log._replace(stories={**log.stories, **lapsed}, shown=log.shown._replace(stories=shown))
    return run._replace(evidence=log)
