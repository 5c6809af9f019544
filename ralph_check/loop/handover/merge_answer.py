"""The merge answer for a run, held against the project as it stands now. Nothing here is recorded."""

from ralph_check.ledger.records import Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.assessment import read_marks
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.merge import MergeAnswer, merge_answer
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.tree.rules import is_code
from ralph_check.vocabulary import Ending, Merge


def _unread_files(project: Project, run: Run, log: EvidenceLog) -> list[str]:
    """The code, and the stories' other files, that changed since both the finish and a person's last reading."""
    from ralph_check.ledger.saved_trees import trees_of  # Slow to import, and every check loads this module.

    trees, rules = trees_of(project.root), file_rules(project, run.terms, log)
    read = {path for story in log.stories.values() if story.opinion for path in story.opinion.files}
    seen_by_a_person = next((each.tree for each in reversed(log.accepted) if each.tree), "")
    now = trees.save()
    changed = [set(trees.work(tree, now, rules)) for tree in (log.tree, seen_by_a_person) if tree]
    if not changed:
        return []
    return sorted(path for path in set.intersection(*changed) if is_code(path) or path in read)


def is_latest(ledger: Ledger, run: Run) -> bool:
    """Whether a run is the one that the project, as it stands, is held against."""
    latest = ledger.latest()
    return latest is not None and latest.id == run.id


def answer_now(project: Project, ledger: Ledger, run: Run) -> MergeAnswer:
    """The recorded answer. That of the latest run speaks of the project, and so lasts only while that is unchanged."""
    answer = merge_answer(run.shown, run.ending)
    if answer.merge is Merge.NO or run.evidence is None or not is_latest(ledger, run):
        return answer
    reading = read_marks(project, ledger, run)
    if reading.plan and reading.verdict is not Ending.COMPLETE:
        return answer._replace(merge=Merge.NO, why="the plan no longer shows all of its work as done")
    if answer.merge is Merge.READ:
        return answer
    try:
        files = _unread_files(project, run, run.evidence)
    except (RalphError, OSError) as error:
        return answer._replace(
            merge=Merge.READ, why=f"the files that were judged are not known: {explain(error).cause}"
        )
    return answer._replace(merge=Merge.READ, why=f"{some_of(files, 3)} changed after the run") if files else answer
