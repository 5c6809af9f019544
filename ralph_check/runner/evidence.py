"""The runner's side of the evidence: the baseline, judging a claim, and taking a check that an agent has written."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.traversal import traverse
from ralph_check.evidence.judge import Claim, Judge
from ralph_check.evidence.tests_first import bind_written_check
from ralph_check.evidence.trials import Trials, is_as_good
from ralph_check.evidence.verify import Verification, Verifier
from ralph_check.ledger.evidence import EvidenceLog, Refusal
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.assess import plan_file
from ralph_check.loop.baseline import launch_evidence
from ralph_check.loop.judging import trials_for
from ralph_check.plans.model import COMPLETE, REQUEST, Story
from ralph_check.system.project import Project
from ralph_check.tree.workspace import Workspace


class Checked(NamedTuple):
    """What came of checking an attempt. The refusal is there if a judgement had more to say than the commands."""

    verification: tuple[Verification, ...] = ()
    accepted: bool = False
    refusal: Refusal | None = None


class RunnerEvidence:
    """Keeps a run's log between steps. It is saved with each iteration, so that a kill loses both or neither."""

    def __init__(self, project: Project, run: Run, verifier: Verifier) -> None:
        self._project, self._run, self.verifier = project, run, verifier
        self.log = self._before_check = run.evidence or EvidenceLog()

    def verifier_in(self, workspace: Workspace | None) -> Verifier:
        """How commands are run in a worktree, or with None in the user's checkout."""
        return self.verifier.within(workspace) if workspace else self.verifier

    def _trials(self, workspace: Workspace | None) -> Trials:
        return trials_for(self._project, self._run.terms, self.log, self.verifier_in(workspace))

    def failure_only_in(self, workspace: Workspace) -> Verification | None:
        """A verify command that does worse in a workspace than in the checkout, though the code is the same."""
        there = self._trials(workspace)
        for result in there.verify():
            command, report = result.command, there.before.reports.get(result.command)
            at_launch = result._replace(passed=there.before.passed.get(command, True), report=report)
            if is_as_good(result, at_launch):
                continue
            # It may be flaky, or the code may have changed since.
            here = self.verifier.run(command, report is not None)
            if not is_as_good(result, here) and not is_as_good(there.verifier.run(command, report is not None), here):
                return result
        return None

    @property
    def commands(self) -> list[str]:
        """The verify commands, and those of every story's check."""
        checks = (check.command for bound in self.log.checks.values() for check in bound)
        return [*self._run.terms.verify, *checks]

    def take_baseline(self, ledger: Ledger) -> Sequence[str]:
        """Run the commands once before any work. Returns warnings."""
        file = plan_file(self._project, self._run.terms)
        self.log, warnings = launch_evidence(
            self._project, ledger, self._run, file.read() if file else None, self.verifier
        )
        return warnings

    def _stories(self) -> Sequence[Story]:
        file = plan_file(self._project, self._run.terms, self._run._replace(evidence=self.log).known_titles)
        return traverse(file.read(), self._run.terms.scope).stories if file else [REQUEST]

    def _keep(self, log: EvidenceLog, results: tuple[Verification, ...]) -> Checked:
        """A refusal goes to the attempt and not into the log, since the runner takes the mark back."""
        self.log = log._replace(refusal=None)
        return Checked(results, accepted=log.refusal is None, refusal=log.refusal)

    def check(self, claimed: Story | None, workspace: Workspace | None, may_tell: bool) -> Checked:
        """Run the verify commands in the project or a worktree, and judge the story that is claimed, if one is."""
        trials, self._before_check = self._trials(workspace), self.log
        results = trials.verify()
        # A request that was accepted, and whose finish was not, is judged again as a finish.
        if claimed is None or (claimed is REQUEST and REQUEST.key in self.log.stories):
            return Checked(results, accepted=all(result.passed for result in results))
        stories = self._stories()
        # What an agent adds as done is a record of this same work, and would change no file if it were judged later.
        known = {claimed.key, *self._run.baseline.stories, *self.log.stories}
        noted = [story for story in stories if story.status == COMPLETE and story.key not in known]
        log = Judge(trials, self.log, Claim([claimed, *noted], stories, may_tell), results).of_claim()
        return self._keep(log, results)

    def take_back(self) -> None:
        """Forget the last `check`, whose work has not landed."""
        self.log = self._before_check

    def forget_written_check(self, key: str) -> None:
        """Unbind the check that an agent wrote for a story, which has been put aside with it."""
        log = self.log
        if key in log.checks_begun_on:
            self.log = log._replace(
                checks={each: checks for each, checks in log.checks.items() if each != key},
                checks_begun_on={each: tree for each, tree in log.checks_begun_on.items() if each != key},
            )

    def begin_check(self, story: Story, workspace: Workspace | None) -> None:
        """Note the tree on which a story's check is about to be written, unless an earlier try has."""
        if story.key not in self.log.checks_begun_on:
            begun = {**self.log.checks_begun_on, story.key: self._trials(workspace).save_tree()}
            self.log = self.log._replace(checks_begun_on=begun)

    def take_check(self, story: Story, workspace: Workspace | None) -> Checked:
        """Bind the tests that the agent has written to its story, if they fail."""
        trials = self._trials(workspace)
        results = trials.verify()
        log = bind_written_check(trials, self.log, story, self.log.checks_begun_on[story.key], results)
        return self._keep(log, results)
