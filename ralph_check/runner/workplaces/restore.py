"""Undoing what an agent's git has done, in the user's checkout, to the run's branch and to finished stories.

A story may rightly move, rewrite or delete what an earlier one made. So a file is put back only where git's own state
shows that git took it.
"""

import os
from collections.abc import Collection
from typing import NamedTuple

from ralph_check.ledger.checkpoint import AgentCall, Checkpoint
from ralph_check.loop.handover.users_work import keep_aside, users_files
from ralph_check.model.evidence import EvidenceLog
from ralph_check.plans.format import PlanFile
from ralph_check.runner.attempts import verified_marks
from ralph_check.runner.repository import branches
from ralph_check.runner.repository.branches import shown_branch
from ralph_check.runner.repository.commits import keep_on_branch
from ralph_check.runner.repository.index import index_entries
from ralph_check.runner.repository.project_repository import Repository, own_branch
from ralph_check.system.git import GitStatus
from ralph_check.system.text import some_of
from ralph_check.tree.globs import is_within
from ralph_check.tree.losses import lost_edits
from ralph_check.tree.saved import ABSENT, Edit, Trees


class Aftermath(NamedTuple):
    """What was found once an agent had left."""

    issues: list[str]
    has_changed_files: bool = False
    is_void: bool = False
    """Some of its work had to be taken out, so no claim of its can stand."""


class Restorer(NamedTuple):
    """The repair after one call of the agent, for the story `key`. Paths begin at the repository's top."""

    repository: Repository
    trees: Trees
    checkpoint: Checkpoint
    call: AgentCall
    plan: PlanFile | None
    key: str
    log: EvidenceLog

    @property
    def _aside(self) -> str:
        return f"{own_branch(self.checkpoint.family, self.key)}-aside"

    def _own_changes(self, status: GitStatus) -> list[str]:
        """What of the changed files may go on a branch of ours."""
        trees, from_top = self.trees, self.repository.from_top
        touched = {*trees.edits(self.call.tree, trees.save()), *self.checkpoint.origins} if self.call.tree else set()
        own = map(from_top, touched - users_files(trees, self.log.users_work))
        changed = set(self.repository.work_in(status))
        return [path for path in own if path in changed and not is_within(path, self.call.ignored)]

    def _was_cleaned(self) -> bool:
        """Whether every untracked file has gone, with one among them that no story would have a reason to remove."""
        top, rules = self.repository.top, self.repository.rules
        if any(os.path.lexists(top / path) for path in self.call.untracked):
            return False
        return any(not rules.is_work(self.repository.from_root(path)) for path in self.call.untracked)

    def _taken_by_git(self, status: GitStatus) -> set[str]:
        """The files that had uncommitted changes, and that git has since checked out or cleaned away."""
        git, call = self.repository.git, self.call
        now = index_entries(git, call.entries)
        staged = {path for path, code in status.changed.items() if code[0] not in ".?"}
        committed = set(git.differing(self.checkpoint.tip, status.head))
        taken = {path for path, entry in call.entries.items() if now.get(path) != entry} - staged - committed
        has_moved = status.branch != self.checkpoint.branch or not git.holds(status.head, self.checkpoint.tip)
        if has_moved:
            taken |= call.entries.keys()
        if has_moved or self._was_cleaned() or git.commit_of("refs/stash") != call.stash:
            taken |= {path for path in call.untracked if not os.path.lexists(git.folder / path)}
        return taken

    def _lost_files(self, at_risk: Collection[str]) -> list[str]:
        """Those of these files from which the work of finished stories is gone, by their paths from the root."""
        log, trees = self.log, self.trees
        if not at_risk or not log.stories or not log.tree or not log.launch_tree:
            return []
        finished = trees.work(log.launch_tree, log.tree, self.repository.rules)
        finished = {path: edit for path, edit in finished.items() if self.repository.from_top(path) in at_risk}
        return lost_edits(trees, finished, trees.edits(log.tree, trees.save()), may_move=False) if finished else []

    def _keep_discarded(self, taken: Collection[str]) -> list[str]:
        """Keep what git took and nothing has put back, since the user may have written it during the run.

        What they had at launch is left out, since `restore` brings that back. Returns issues.
        """
        trees, tip, from_top = self.trees, self.checkpoint.tip, self.repository.from_top
        if not taken or not self.call.tree:
            return []
        since = trees.work(self.call.tree, trees.save(), self.repository.rules)
        committed = trees.versions(tip) if tip else {}
        known = {(path, edit.after) for each in self.log.users_work for path, edit in trees.edits(*each).items()}
        uncommitted = {
            path: Edit(committed.get(from_top(path), ABSENT), edit.before)
            for path, edit in since.items()
            if from_top(path) in taken and edit.before.is_kept and (path, edit.before) not in known
        }
        if not (lost := lost_edits(trees, uncommitted, since)):
            return []
        folder = keep_aside(trees, self.call.tree, lost)
        return [f"git discarded uncommitted changes to {some_of(lost)}; copies are kept in {folder}"]

    def lost_after_kill(self, status: GitStatus) -> list[str]:
        """The files that finished stories have lost. A person may have meant that, so nothing is put back."""
        dropped = [] if self.repository.git.holds(status.head, self.checkpoint.tip) else [self.checkpoint.tip]
        committed = (path for tip in dropped for path in self.repository.git.differing(status.head, tip))
        return self._lost_files({*self._taken_by_git(status), *committed})

    def _restore_plan(self, has_discarded: bool) -> list[str]:
        plan, root, finished = self.plan, self.repository.root, self.log.stories
        if plan is None:
            return []
        if issues := verified_marks.restore_if_broken(root, plan):
            return issues
        now = plan.read()
        # A person may open one story again. Losing every mark at once is git's doing.
        has_lost_marks = bool(finished) and verified_marks.done_keys(now).isdisjoint(finished)
        if not has_discarded and not has_lost_marks:
            return []
        if not verified_marks.is_set_back(verified_marks.backed_up(root, plan).read(), now):
            return []
        replaced = verified_marks.restore_backup(root, plan)
        if self.key in verified_marks.done_keys(now):
            verified_marks.set_mark(plan, self.key, done=True)
        return [f"the {plan.format.title} had lost marks or stories, and was put back; that version is in {replaced}"]

    def _void_claim(self) -> None:
        """This comes before any work is taken out, so that no kill leaves a claim without its work."""
        if self.plan and verified_marks.is_marked(self.plan, self.key):
            verified_marks.set_mark(self.plan, self.key, done=False)

    def _restore_files(self, lost: list[str], written: Collection[str]) -> Aftermath:
        """Bring back the files of finished stories. `written` are the paths that the agent's work is in."""
        git, issues = self.repository.git, []
        overwritten = [path for path in lost if self.repository.from_top(path) in written]
        if overwritten:
            self._void_claim()
            status = git.status()
            own = self._own_changes(status)
            kept = f"on the branch {keep_on_branch(git, status, own, self._aside)}"
            # No branch of ours may hold a file with the user's work in it.
            if users := [path for path in overwritten if self.repository.from_top(path) in status.changed.keys() - own]:
                kept += f" and in {keep_aside(self.trees, self.trees.save(), users)}"
            issues.append(
                f"the work of finished stories was missing from {some_of(overwritten)} and has been put back, "
                f"so do the story again on top of it; this attempt is kept {kept}"
            )
        if discarded := [path for path in lost if path not in overwritten]:
            issues.append(f"files of finished stories had been discarded, and were put back: {some_of(discarded)}")
        if lost:
            self.trees.restore(self.log.tree, lost)
        return Aftermath(issues, is_void=bool(overwritten))

    def _return_to_branch(self, status: GitStatus, branch: str) -> Aftermath:
        issues = [f"the agent went to {shown_branch(status.branch)}; stay on {shown_branch(branch)}"]
        excursion = branches.Excursion(status, self.call.known_commits, self._own_changes(status), self._void_claim)
        if kept := branches.return_to_branch(self.repository, excursion, branch, self.checkpoint.tip, self._aside):
            issues.append(f"its work there could not be brought back to the run's branch, and is kept on {kept}")
        return Aftermath(issues, is_void=bool(kept))

    def run(self, status: GitStatus, keeps_to_branch: bool) -> Aftermath:
        """Put back the branch, and the commits, marks and files of finished stories."""
        git, branch, tip = self.repository.git, self.checkpoint.branch or "", self.checkpoint.tip
        taken, returned = self._taken_by_git(status), Aftermath([])
        if keeps_to_branch and status.branch != branch:
            returned, status = self._return_to_branch(status, branch), git.status()
        issues = returned.issues
        base = tip if git.holds(status.head, tip) else git.answer("merge-base", status.head, tip) or ""
        has_committed = branches.made_commits(git, status.head, self.call.known_commits)
        written = {*status.changed, *(git.differing(base, status.head) if has_committed else ())}
        at_risk = taken | set(git.differing(base, tip))
        is_rewound = bool(base) and base != tip and status.branch == branch
        if is_rewound and (kept := branches.restore_commits(git, status, tip, base, self._aside)) is not None:
            its_own = f", and the agent's own commits are kept on the branch {kept}" if kept else ""
            issues.append(f"the agent dropped commits from the branch; they were put back, up to {tip[:7]}{its_own}")
        issues += self._restore_plan(has_discarded=bool(taken))
        files = self._restore_files(self._lost_files(at_risk), written)
        issues += [*files.issues, *self._keep_discarded(taken)]
        return Aftermath(issues, is_void=files.is_void or returned.is_void)
