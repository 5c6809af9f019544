"""Undoing what an agent has done, in the user's checkout, to the run's branch and to finished stories."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.trees import Trees
from ralph_check.ledger.checkpoint import AgentCall, Checkpoint
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.plans.format import PlanFile
from ralph_check.runner import marks
from ralph_check.runner.finished_work import is_set_back, losses
from ralph_check.runner.ownership import Ownership
from ralph_check.runner.progress import has_line_for
from ralph_check.runner.repository import branches
from ralph_check.runner.repository.branches import Moves, shown_branch
from ralph_check.runner.repository.commands import GitStatus
from ralph_check.runner.repository.commits import keep_on_branch
from ralph_check.runner.repository.index import written_since
from ralph_check.runner.repository.project import Repository, own_branch
from ralph_check.system.text import some_of


class Aftermath(NamedTuple):
    """What was found once an agent had left."""

    issues: list[str]
    has_changed_files: bool = False
    is_void: bool = False
    """Some of its work had to be taken out, so no claim of its can stand."""
    restored: Collection[str] = ()
    """The files that were put back, by their paths from the repository's top."""


class PuttingRight(NamedTuple):
    """The repair after one call of the agent, for the story `key`."""

    repository: Repository
    checkpoint: Checkpoint
    call: AgentCall
    ownership: Ownership
    plan: PlanFile | None
    progress: Path
    key: str
    log: EvidenceLog
    was_killed: bool

    @property
    def _aside(self) -> str:
        return f"{own_branch(self.checkpoint.family, self.key)}-aside"

    def _own_changes(self, status: GitStatus) -> list[str]:
        """What of the changed files may go on a branch of ours."""
        # After a kill a person may have been at work, and the agent's files are known by their times.
        others = status.changed if self.was_killed else self.call.changed
        not_its = {*self.checkpoint.users_changes, *(others.keys() - self.ownership.agents.keys())}
        return [
            path
            for path in status.changed
            if self.repository.is_work(path) and path not in not_its and self.ownership.may_be_agents(path)
        ]

    def _has_restored(self, status: GitStatus) -> bool:
        """Whether git has written the last commit's version over a file in which the agent had changes."""
        git, changed = self.repository.git, self.call.changed.keys() & self.ownership.agents.keys()
        if not changed or not self.log.stories:
            return False
        staged = {path for path, code in status.changed.items() if not code.startswith(".")}
        committed = git.differing(self.checkpoint.tip, status.head) if status.head else ()
        return written_since(git, changed - staged - set(committed), self.call.began)

    def _has_discarded(self, moves: Moves) -> bool:
        """Whether there is a sign that the agent has thrown changes away. `clean` leaves none in git."""
        untracked = [path for path, code in self.call.changed.items() if code == "??"]
        gone = [path for path in untracked if not os.path.lexists(self.ownership.top / path)]
        # A clean that was killed half way has taken only some of them.
        is_cleaned = bool(gone) if self.was_killed else len(gone) == len(untracked) > 1
        return moves.may_discard or is_cleaned or not has_line_for(self.progress, self.checkpoint.iteration)

    def _restore_plan(self, has_discarded: bool) -> list[str]:
        plan, root, finished = self.plan, self.repository.root, self.log.stories
        if plan is None:
            return []
        if issues := marks.restore_if_broken(root, plan):
            return issues
        now = plan.read()
        # A person may open one story again. Losing every mark at once is git's doing.
        has_lost_marks = bool(finished) and marks.done_keys(now).isdisjoint(finished)
        if not (has_discarded or has_lost_marks) or not is_set_back(marks.backed_up(root, plan).read(), now):
            return []
        marks.put_back(root, plan)
        if self.key in marks.done_keys(now):
            marks.set_mark(plan, self.key, done=True)
        return [f"the {plan.format.title} had lost marks or stories, and was put back"]

    def _restore_files(self, base: str, at_risk: set[str], own: set[str]) -> Aftermath:
        """Bring back the files of finished stories. `own` are the paths that the agent's work is in."""
        git, log = self.repository.git, self.log
        if not log.stories or not log.tree or not log.launch_tree:
            return Aftermath([])
        in_project, trees = self.ownership.in_project, Trees(self.repository.root)
        risked, edited = ({path for path in map(in_project, paths) if path} for paths in (at_risk, own))
        discarded, overwritten = losses(trees, log, git, base, risked, edited)
        issues = []
        if overwritten:
            branches.void_mark(git).touch()
            status = git.status()
            kept = keep_on_branch(git, status, self._own_changes(status), self._aside)
            issues.append(
                f"the work of finished stories was missing from {some_of(overwritten)}, so do the story again "
                f"on top of it; this attempt is kept on the branch {kept}"
            )
        if discarded:
            issues.append(f"files of finished stories had been discarded, and were put back: {some_of(discarded)}")
        if issues:
            trees.restore(log.tree, [*discarded, *overwritten])
        restored = [self.ownership.from_top(path) for path in (*discarded, *overwritten)]
        return Aftermath(issues, is_void=bool(overwritten), restored=restored)

    def _return_to_branch(self, status: GitStatus, branch: str, moves: Moves) -> Aftermath:
        issues = [f"the agent went to {shown_branch(status.branch)}; stay on {shown_branch(branch)}"]
        excursion = branches.Excursion(status, moves, self._own_changes(status))
        if kept := branches.return_to_branch(self.repository, excursion, branch, self.checkpoint.tip, self._aside):
            issues.append(f"its work there is not on the run's branch; bring it from {kept}")
        return Aftermath(issues, is_void=bool(kept))

    def run(self, status: GitStatus, keeps_to_branch: bool) -> Aftermath:
        """Put back the branch, and the commits, marks and files of finished stories."""
        git, branch, tip = self.repository.git, self.checkpoint.branch or "", self.checkpoint.tip
        moves = branches.moves_since(git, self.call.head_log_size)
        has_discarded, returned = self._has_discarded(moves) or self._has_restored(status), Aftermath([])
        if keeps_to_branch and status.branch != branch:
            returned, status = self._return_to_branch(status, branch, moves), git.status()
        issues = returned.issues
        base = tip if git.holds(status.head, tip) else git.answer("merge-base", status.head, tip) or ""
        own = {*status.changed, *(git.differing(base, status.head) if moves.commits else ())}
        at_risk = {*self.call.changed, *git.differing(base, tip)}
        is_rewound = bool(base) and base != tip and status.branch == branch
        if is_rewound and (restored := branches.restore_commits(git, status, tip, base, self._aside)):
            paths, kept = restored
            at_risk -= paths - self.call.changed.keys()
            its_own = f", and the agent's own are kept on the branch {kept}" if kept else ""
            issues.append(f"the agent dropped commits up to {tip[:7]}; they were put back{its_own}")
        plan_issues, files = self._restore_plan(has_discarded), Aftermath([])
        if has_discarded or plan_issues:
            files = self._restore_files(base, set(filter(self.repository.is_work, at_risk)), own)
        return files._replace(issues=[*issues, *plan_issues, *files.issues], is_void=files.is_void or returned.is_void)
