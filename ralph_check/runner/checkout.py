"""Watching the user's checkout while an agent works in it."""

import contextlib
import os
from pathlib import Path

from ralph_check.evidence.trees import Trees
from ralph_check.ledger.checkpoint import AgentCall, Checkpoint
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.safekeeping import put_back
from ralph_check.ledger.store import runs_folder
from ralph_check.loop.assess import plan_file
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import Story
from ralph_check.runner import marks
from ralph_check.runner.ownership import DOUBT_NANOSECONDS, Look, Ownership, changed_at
from ralph_check.runner.putting_right import Aftermath, PuttingRight
from ralph_check.runner.repository import branches
from ralph_check.runner.repository.branches import shown_branch
from ralph_check.runner.repository.commands import Git, GitStatus
from ralph_check.runner.repository.project import Repository
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project

_SIGN_OF_LIFE = "agent-at-work"


def bookkeeping_of(project: Project, terms: Terms) -> list[Path]:
    """A run's progress file and its plan, with where that may move to. We never commit them."""
    paths = [project.root / terms.runner.progress] if terms.runner else []
    if plan_format := FORMATS.get(terms.plan_format):
        paths += [project.root / terms.plan_path, *plan_format.later_places(project.root / terms.plan_path)]
    return paths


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
        own = bookkeeping_of(project, terms)
        self.ownership = Ownership(self.root, repository, checkpoint, own)
        self.commits = terms.runner.auto_commit or terms.runner.parallel > 1
        self._puts_aside = terms.runner.keep_going
        self.keeps_to_branch = self.commits or checkpoint.is_plans_branch
        self._before: Look | None = None
        self._has_paused = False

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
            raise RalphError(f"{wanted} no longer holds the commit {checkpoint.tip[:7]}", "see that this is meant")
        checkpoint.tip = status.head
        return status

    def note_pause(self) -> None:
        """The run has waited, so what has changed by the next call of the agent is the user's."""
        self._has_paused = True

    def show_life(self) -> None:
        """Put on disk that the agent is still at work, so that after a kill its files can be told from later ones."""
        if self.checkpoint.call:
            with contextlib.suppress(OSError, RalphError):
                (runs_folder(self.root) / _SIGN_OF_LIFE).touch()

    def _shown_life_at(self) -> int:
        # Not `changed_at`, which moves when the file is put back after a `git clean`.
        sign = runs_folder(self.root) / _SIGN_OF_LIFE
        return sign.stat().st_mtime_ns if sign.exists() else 0

    def before_agent(self) -> None:
        """Note how things stand. The caller saves the checkpoint."""
        checkpoint, look = self.checkpoint, self.ownership.look()
        if self._has_paused:
            self.ownership.after_pause(look)
        self.ownership.before_agent(look)
        self._before, self._has_paused = look, False
        if not self.keeps_to_branch:
            checkpoint.branch = look.status.branch
        checkpoint.tip, checkpoint.call = look.status.head, AgentCall(changed=look.status.changed)
        if self.repository:
            branches.void_mark(self.repository.git).unlink(missing_ok=True)
            checkpoint.call.head_log_size = branches.head_log_size(self.repository.git)
        if self._puts_aside and look.digests:
            with contextlib.suppress(RalphError):
                checkpoint.call.tree = Trees(self.root).save()
        self.show_life()
        checkpoint.call.began = self._shown_life_at()

    def _put_right(self, status: GitStatus, key: str, log: EvidenceLog, was_killed: bool) -> Aftermath:
        checkpoint = self.checkpoint
        if self.repository is None or checkpoint.call is None:
            return Aftermath([])
        repair = PuttingRight(
            self.repository, checkpoint, checkpoint.call, self.ownership, self.plan, self.progress, key, log, was_killed
        )
        return repair.run(status, self.keeps_to_branch)

    def _note_origins(self, touched: set[str], log: EvidenceLog) -> None:
        checkpoint, users = self.checkpoint, set(self.checkpoint.users_changes)
        assert checkpoint.call
        if not checkpoint.origins:
            checkpoint.story_start = checkpoint.tip
        for path in touched - checkpoint.origins.keys():
            if self.repository and path not in checkpoint.call.changed:
                checkpoint.origins[path] = f"commit {checkpoint.tip}"
            elif tree := checkpoint.call.tree or ("" if path in users else log.tree):
                checkpoint.origins[path] = f"tree {tree}"

    def after_agent(self, key: str, log: EvidenceLog) -> Aftermath:
        """Put right what the agent has undone, and note what it has changed. `key` is its story's."""
        before, checkpoint = self._before, self.checkpoint
        if before is None or checkpoint.call is None:
            return Aftermath([])
        self.show_life()
        runs = runs_folder(self.root)
        # Records that came back while a `git clean` was still at work may have lost files since.
        if changed_at(runs / ".gitignore") >= checkpoint.call.began:
            put_back(runs)
        look = self.ownership.look()
        aftermath = self._put_right(look.status, key, log, was_killed=False)
        if aftermath.issues:
            look = self.ownership.look()
        touched = self.ownership.after_agent(before, look, aftermath.restored)
        self._note_origins(touched, log)
        checkpoint.call, checkpoint.tip = None, look.status.head
        return aftermath._replace(has_changed_files=bool(touched))

    def _last_sign_of_life(self, key: str) -> int:
        sign = self._shown_life_at()
        # The sign is renewed only now and then. A mark that was made just after it is the agent's, and so a later one.
        marked = changed_at(self.plan.path) if self.plan and marks.is_marked(self.plan, key) else 0
        return marked if sign < marked <= sign + DOUBT_NANOSECONDS else sign

    def after_kill(self, key: str, log: EvidenceLog) -> Aftermath:
        """As `after_agent`, for an agent that died with its runner. A person may have been at work since."""
        checkpoint, repository = self.checkpoint, self.repository
        if checkpoint.call is None:
            return Aftermath([])
        put_back(runs_folder(self.root))
        last_sign, look = self._last_sign_of_life(key), self.ownership.look()
        doubtful_before = len(checkpoint.doubtful_changes)
        self._note_origins(self.ownership.after_kill(look, checkpoint.call.began, last_sign), log)
        aftermath = Aftermath([])
        if repository and self._is_as_the_agent_left_it(repository.git, look, last_sign):
            aftermath = self._put_right(look.status, key, log, was_killed=True)
            self.ownership.after_agent(look, self.ownership.look(), aftermath.restored)
        checkpoint.call = None
        # A commit would lack the files that are in doubt, so the agent has to write them again.
        is_in_doubt = self.commits and len(checkpoint.doubtful_changes) > doubtful_before
        return aftermath._replace(is_void=aftermath.is_void or is_in_doubt)

    def _is_as_the_agent_left_it(self, git: Git, look: Look, last_sign: int) -> bool:
        """Whether nobody has since touched HEAD, the plan, or any file that putting things right could overwrite."""
        assert self.checkpoint.call
        paths: list[Path] = [git.top / path for path in self.checkpoint.call.changed if path in look.digests]
        paths += [branches.head_log(git), *([self.plan.path] if self.plan else [])]
        return all(changed_at(path) <= last_sign + DOUBT_NANOSECONDS for path in paths if os.path.lexists(path))
