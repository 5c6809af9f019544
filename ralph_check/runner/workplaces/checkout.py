"""The user's checkout during a run, and watching it while an agent works there."""

from ralph_check.evidence.changes.lost_work import work_by_story
from ralph_check.ledger.checkpoint import AgentCall, Checkpoint
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.spare_links import put_back
from ralph_check.ledger.store import runs_folder
from ralph_check.loop.assessment import plan_file
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import Story
from ralph_check.runner.repository import branches
from ralph_check.runner.repository.branches import shown_branch
from ralph_check.runner.repository.index import index_entries
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.runner.workplaces.restore import Aftermath, Restorer
from ralph_check.system.errors import RalphError
from ralph_check.system.git import GitStatus
from ralph_check.system.project import Project
from ralph_check.tree.fingerprint import fingerprint
from ralph_check.tree.globs import is_within


class Checkout:
    """The project's own folder during one run. All that it must remember is in the checkpoint."""

    def __init__(
        self, project: Project, terms: Terms, repository: Repository | None, checkpoint: Checkpoint, earlier: Run | None
    ) -> None:
        """`earlier` is the run whose names for the stories still hold, if there is one."""
        assert terms.runner
        self._known = dict(earlier.known_titles) if earlier else {}
        self.root, self.repository, self.checkpoint = project.root, repository, checkpoint
        self._plan, self.progress = plan_file(project, terms), project.root / terms.runner.progress
        self.rules, self.trees = file_rules(project, terms), trees_of(project.root)
        self.commits = terms.runner.commits
        self.keeps_to_branch = self.commits or checkpoint.is_plans_branch
        self._has_paused, self._paused_on = True, ""
        self._fingerprint_before: tuple[str, str] | None = None

    @property
    def plan(self) -> PlanFile | None:
        """The run's plan, where it is now; None for a request."""
        return self._plan and self._plan._replace(known=self._known).followed(self.root)

    def keep_name_of(self, story: Story) -> None:
        """Go on knowing a story by its key, though the agent should add to its text."""
        self._known[story.key] = story.title

    def require_branch(self) -> GitStatus | None:
        """Raise RalphError unless the run's branch is checked out, and still holds the run's commits."""
        checkpoint = self.checkpoint
        if not self.repository or not self.keeps_to_branch:
            return None
        status, wanted = self.repository.git.status(), shown_branch(checkpoint.branch or "")
        if status.branch != checkpoint.branch:
            cause = f"the run's work belongs on {wanted}, but {shown_branch(status.branch)} is checked out"
            raise RalphError(cause, "go back to it")
        if not self.repository.git.holds(status.head, checkpoint.tip):
            cause = f"{wanted} was reset or rewritten during the run, and has lost the commit {checkpoint.tip[:7]}"
            raise RalphError(cause, "if you did not mean that, find the commit in git reflog")
        checkpoint.tip = status.head
        return status

    def note_pause(self) -> None:
        """The run is about to wait, so what has changed by the next call of the agent is the user's."""
        self._has_paused = True
        self._paused_on = "" if self.commits else self.saved_tree()

    def end_pause(self) -> str:
        """The tree on which a run that works here began to wait; empty if it has not waited."""
        paused_on, self._paused_on = self._paused_on, ""
        return paused_on

    def saved_tree(self) -> str:
        """The project as it stands; empty if it cannot be kept."""
        try:
            return self.trees.save()
        except RalphError:
            return ""

    def _changed(self, before: str, after: str) -> list[str]:
        return list(self.trees.work(before, after, self.rules)) if before and after else []

    def before_agent(self) -> None:
        """Note how things stand. The caller saves the checkpoint."""
        checkpoint, call = self.checkpoint, AgentCall(tree=self.saved_tree())
        if self._has_paused and checkpoint.origins:
            for path in self._changed(checkpoint.seen_tree, call.tree):
                checkpoint.origins.pop(path, None)
        self._has_paused = False
        # Without git no tree can be saved, and we must still know whether the agent changes anything.
        self._fingerprint_before = None if call.tree else fingerprint(self.rules)
        if self.repository:
            git = self.repository.git
            status = git.status()
            if not self.keeps_to_branch:
                checkpoint.branch = status.branch
            checkpoint.tip, call.ignored = status.head, status.ignored
            changed = self.repository.changes_in(status)
            call.untracked = [path for path, code in changed.items() if code == "??"]
            call.entries = index_entries(git, changed.keys() - set(call.untracked))
            call.stash, call.known_commits = branches.known_commits(git, status.head)
        checkpoint.call = call

    def _restorer(self, key: str, log: EvidenceLog, is_after_kill: bool = False) -> Restorer | None:
        checkpoint = self.checkpoint
        # Records that came back while a `git clean` was still at work may have lost files since.
        if checkpoint.call and (is_after_kill or not (runs_folder(self.root) / "trees.git/index").exists()):
            put_back(runs_folder(self.root))
        if self.repository is None or checkpoint.call is None:
            return None
        return Restorer(self.repository, self.trees, checkpoint, checkpoint.call, self.plan, key, log)

    def _note_origins(self, call: AgentCall, touched: list[str]) -> None:
        checkpoint, from_top = self.checkpoint, self.repository.from_top if self.repository else str
        if not checkpoint.origins:
            checkpoint.story_start = checkpoint.tip
        for path in touched:
            # An ignored file of the user's looks new once the agent stops ignoring it.
            if not is_within(from_top(path), call.ignored):
                checkpoint.origins.setdefault(path, call.tree)

    def after_agent(self, key: str, log: EvidenceLog) -> Aftermath:
        """Put back what the agent's git has undone, and note what the agent has changed. `key` is its story's."""
        checkpoint, call, aftermath = self.checkpoint, self.checkpoint.call, Aftermath([])
        if call is None:
            return aftermath
        tip = checkpoint.tip
        if restorer := self._restorer(key, log):
            status = restorer.repository.git.status()
            aftermath = restorer.run(status, self.keeps_to_branch)
            tip = restorer.repository.git.commit_of() if aftermath.issues else status.head
        checkpoint.seen_tree = self.saved_tree()
        touched = self._changed(call.tree, checkpoint.seen_tree)
        self._note_origins(call, touched)
        checkpoint.call, checkpoint.tip = None, tip
        has_changed_files = bool(touched) if call.tree else fingerprint(self.rules) != self._fingerprint_before
        return aftermath._replace(has_changed_files=has_changed_files)

    def stories_lost_at_kill(self, key: str, log: EvidenceLog) -> list[str]:
        """The finished stories from which git took work during a call that was killed, or since."""
        restorer = self._restorer(key, log, is_after_kill=True)
        lost = restorer.lost_after_kill(restorer.repository.git.status()) if restorer else []
        work = work_by_story(self.trees, self.rules, log) if lost else {}
        return [each for each, edits in work.items() if not edits.keys().isdisjoint(lost)]
