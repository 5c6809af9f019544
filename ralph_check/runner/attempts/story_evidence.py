"""The runner's side of the evidence: the baseline, judging a claim, and taking a check that an agent has written."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.traversal import traverse
from ralph_check.evidence.case import Before
from ralph_check.evidence.commands.trials import Trials
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.evidence.story_checks.tests_first import written_checks
from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.suites import load_suite, save_suite
from ralph_check.loop.assessment import plan_file
from ralph_check.loop.handover.owners_changes import with_owners_changes
from ralph_check.loop.handover.users_work import uncommitted_in
from ralph_check.loop.judgement.claims import settlement_in
from ralph_check.loop.judgement.feedback import FeedbackContext
from ralph_check.loop.judgement.run_baseline import launch_evidence
from ralph_check.loop.judgement.run_judge import has_changed_since
from ralph_check.loop.judgement.run_trials import leaves_nothing_to_mend, remember, reviewer_for, trials_for
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog, Refusal
from ralph_check.model.findings import Objection
from ralph_check.model.results import Verification
from ralph_check.plans.model import COMPLETE, REQUEST, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.test_runners.reports import is_as_good
from ralph_check.tree.workspace import Workspace


class Checked(NamedTuple):
    """What came of checking an attempt. The refusal is there if a judgement had more to say than the commands."""

    verification: tuple[Verification, ...] = ()
    accepted: bool = False
    refusal: Refusal | None = None
    is_outdated: bool = False
    """The checkout has changed since the commands began, so their results cannot vouch for the finish."""


class RunnerEvidence:
    """Keeps a run's log between steps. It is saved with each iteration, so that a kill loses both or neither."""

    def __init__(self, project: Project, run: Run, verifier: Verifier) -> None:
        self._project, self._run, self.verifier = project, run, verifier
        self.log = self._before_check = run.evidence or EvidenceLog()

    def verifier_in(self, workspace: Workspace | None) -> Verifier:
        """How commands are run in a worktree, or with None in the user's checkout."""
        return self.verifier.within(workspace) if workspace else self.verifier

    def _trials(self, workspace: Workspace | None, remembers: bool = False) -> Trials:
        run_id = self._run.id if remembers else ""
        return trials_for(self._project, self._run.terms, self.log, self.verifier_in(workspace), run_id)

    def failure_only_in(self, workspace: Workspace) -> Verification | None:
        """A verify command that does worse in a workspace than in the checkout, though the code is the same."""
        there, before = self._trials(workspace), load_suite(self._project.root, self.log.suite)
        for result in there.verify():
            command, report = result.command, before.reports.get(result.command)
            if is_as_good(result, result._replace(passed=before.passed.get(command, True), report=report)):
                continue
            # It may be flaky, or the code may have changed since.
            here = self.verifier.run(command, report is not None)
            if not is_as_good(result, here) and not is_as_good(there.run(command, attempt=2), here):
                return result
        return None

    @property
    def commands(self) -> list[str]:
        """The verify commands, and those of every story's check."""
        checks = (check.command for bound in self.log.checks.values() for check in bound)
        return [*self._run.terms.verify, *checks]

    def take_baseline(self) -> Sequence[str]:
        """Run the commands once before any work. Returns warnings."""
        file = plan_file(self._project, self._run.terms)
        self.log, warnings = launch_evidence(self._project, self._run, file.read() if file else None, self.verifier)
        return warnings

    def take_owners_changes(self) -> None:
        """While agents work in worktrees, all that changes in the checkout is the owner's."""
        project, log = self._project, self.log
        if not self._run.terms.commits or not log.tree:
            return
        trees, suite = trees_of(project.root), load_suite(project.root, log.suite)
        with contextlib.suppress(RalphError, OSError):
            log = with_owners_changes(trees, file_rules(project, self._run.terms, log), log, trees.save())
            ignored = sorted({*suite.ignored, *(trees.ignored() if self._run.terms.verify else ())})
            self.log = log._replace(suite=save_suite(project.root, suite._replace(ignored=ignored)))

    def take_changes_in_pause(self, paused_on: str) -> None:
        """What has changed in the checkout since the run began to wait, on this tree, is the owner's."""
        trees, rules = trees_of(self._project.root), file_rules(self._project, self._run.terms, self.log)
        with contextlib.suppress(RalphError, OSError):
            now = trees.save()
            log = with_owners_changes(trees, rules, self.log._replace(left_at=paused_on), now)
            uncommitted = uncommitted_in(trees, rules, now, since=paused_on)
            self.log = log._replace(left_at=None, users_work=[*log.users_work, *uncommitted])

    def _stories(self) -> Sequence[Story]:
        file = plan_file(self._project, self._run.terms, self._run._replace(evidence=self.log).known_titles)
        return traverse(file.read(), self._run.terms.scope).stories if file else [REQUEST]

    def _keep(self, log: EvidenceLog, results: tuple[Verification, ...]) -> Checked:
        """A refusal goes to the attempt and not into the log, since the runner takes the mark back."""
        self.log = log._replace(refusal=None)
        return Checked(results, accepted=log.refusal is None, refusal=log.refusal)

    def check(self, claimed: Story | None, workspace: Workspace | None, feedback: FeedbackContext) -> Checked:
        """Run the verify commands in the project or a worktree, and judge the story that is claimed, if one is."""
        self.take_owners_changes()
        trials, self._before_check = self._trials(workspace, remembers=True), self.log
        begun_on = "" if workspace else trials.save_tree()
        # A request that was accepted, and whose finish was not, is judged again as a finish.
        if claimed is None or (claimed is REQUEST and REQUEST.key in self.log.stories):
            results = trials.verify(with_same_plan=True)
            checked = Checked(results, accepted=all(result.passed for result in results))
            remember(self._project, self._run.id, trials, with_failures=False)
        else:
            checked = self._check_claim(claimed, trials, feedback)
        if checked.accepted and workspace:
            # It is about to land.
            self.log = self.log._replace(left_at=trials.tree)
        elif checked.accepted and begun_on:
            return checked._replace(is_outdated=has_changed_since(trials.trees, trials.rules, begun_on))
        return checked

    def _check_claim(self, claimed: Story, trials: Trials, feedback: FeedbackContext) -> Checked:
        stories = self._stories()
        # The finish takes these results, and must hold with the plan as it is marked.
        results = trials.verify(with_same_plan=all(each.status == COMPLETE for each in stories))
        # What an agent adds as done is a record of this same work, and would change no file if it were judged later.
        known = {claimed.key, *self._run.baseline.stories, *self.log.stories}
        noted = [story for story in stories if story.status == COMPLETE and story.key not in known]
        run, reviewer = self._run._replace(evidence=self.log), reviewer_for(self._project, trials, self.log)
        log = settlement_in(self._project, run, stories, trials, feedback, reviewer).of_claim([claimed, *noted])
        remember(self._project, self._run.id, trials, with_failures=leaves_nothing_to_mend(log))
        return self._keep(log, results)

    def take_back(self) -> None:
        """Forget the last `check`, whose work has not landed. What the reviewer has spent on it stays spent."""
        self.log = self._before_check._replace(reviewer=self.log.reviewer)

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
        log, trials = self.log, self._trials(workspace)
        suite = load_suite(self._project.root, log.suite)
        checks = written_checks(Before(log.checks_begun_on[story.key], suite), trials)
        if isinstance(checks, Objection):
            return Checked(trials.verify(), refusal=Refusal([story.key], [checks]))
        # If this story is given up, later ones must be able to pass over its check.
        red = [*suite.red_since_launch, *(test for check in checks for test in check.tests)]
        self.log = log._replace(
            checks={**log.checks, story.key: [*log.checks.get(story.key, ()), *checks]},
            suite=save_suite(self._project.root, suite._replace(red_since_launch=red)),
        )
        return Checked(trials.verify(), accepted=True)
