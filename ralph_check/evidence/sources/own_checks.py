"""Running each story's own checks, in the form that they had before its work."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case, Occasion
from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.trials import NotCheckedError, Trial
from ralph_check.evidence.story_checks.bound_checks import StoryCheck
from ralph_check.evidence.story_checks.named_files import named_files
from ralph_check.model.findings import (
    MOST_NAMED,
    CheckChanged,
    CheckFails,
    CommandsPassed,
    Finding,
    FlakyCheck,
    NotChecked,
)
from ralph_check.model.results import Verification
from ralph_check.system.text import some_of
from ralph_check.tree.globs import covers
from ralph_check.tree.saved import Version


class _CheckRun:
    """One check on the project as it stands. Each method returns None if it passes."""

    def __init__(self, case: Case, check: StoryCheck) -> None:
        self._case, self._trials, self._check, self._bound = case, case.trials, check, check.bound
        in_suite = (each for each in case.results if check.bound.in_suite and each.command == check.bound.command)
        self._in_suite = next(in_suite, None)
        self._may_change = case.may_change(check.story)

    def _trial(self, tree: str, instead: dict[str, Version], attempt: int = 1) -> Trial:
        return Trial(self._bound.command, tree, instead, self._check.selection, attempt)

    def _run(self, instead: dict[str, Version], attempt: int = 1) -> Verification:
        if instead:
            return self._trials.in_workspace(self._trial(self._trials.tree, instead, attempt))
        if self._in_suite and attempt == 1:
            return self._in_suite
        return self._trials.run(self._bound.command, self._bound.had_report, self._check.selection, attempt)

    def _failed(self, result: Verification) -> CheckFails:
        how = "" if self._bound.tests else result.result
        return CheckFails(check=self._bound.names, result=how, output=result.output)

    def _again(self, instead: dict[str, Version]) -> Finding | None:
        """A story's check must pass twice when the story is judged."""
        if self._case.claim.occasion is not Occasion.STORY or self._check.passes(second := self._run(instead, 2)):
            return None
        return FlakyCheck(check=self._bound.names, output=second.output)

    def _as_it_stands(self) -> Finding | None:
        first = self._run({})
        return self._again({}) if self._check.passes(first) else self._failed(first)

    def _fixed_form(self, change: Change) -> dict[str, Version]:
        """The versions that put the check back as it was; none if nothing that bears on it has changed."""
        check, may_change = self._bound, self._may_change
        doubtful = [] if check.in_suite else named_files(check.command, self._trials.root, change.edits).doubtful
        doubtful = [path for path in doubtful if change.edits[path].before.exists]
        bearing = [path for path in (*change.bearing_on_earlier_tests, *doubtful) if not covers(may_change, path)]
        own = change.earlier_form(check.files)
        if not own and not bearing:
            return {}
        around = [path for path in (*change.test_side, *doubtful) if not covers(may_change, path)]
        return change.earlier_form(around) | own

    def _holds_as_earlier_stories_left_it(self, change: Change) -> bool:
        """Earlier stories may rightly have changed the fixtures that it uses. It must then fail without this one."""
        now = self._trials.tree
        before = now if self._case.claim.occasion is Occasion.FINISH else self._case.before.tree
        if before == change.before:
            return False
        own = change.earlier_form(self._bound.files)
        if not self._check.passes(self._run(self._fixed_form(self._trials.change(before, now)) | own)):
            return False
        return before == now or not self._check.passes(self._trials.in_workspace(self._trial(before, own)))

    def _in_fixed_form(self) -> Finding | None:
        change, passes = self._trials.change(self._bound.tree, self._trials.tree), self._check.passes
        instead = self._fixed_form(change)
        if not instead:
            return self._as_it_stands()
        if not passes(self._run(instead)) and passes(self._run({})):
            # This may choose another kind of workspace, in which the fixed form is then tried again.
            self._trials.require_control(self._trial(change.after, {}), passes)
        if passes(fixed := self._run(instead)):
            has_passed_twice = self._in_suite and passes(self._in_suite)
            return None if has_passed_twice else self._again(instead)
        failed = self._failed(fixed).replace(in_earlier_form=True)
        if not passes(self._run({})):
            return failed
        if self._holds_as_earlier_stories_left_it(change):
            return None
        is_corrected = self._bound.is_from_test_task and self._case.claim.changes_tests
        if change.earlier_form(self._bound.files) and not is_corrected:
            return failed.replace(may_be_corrected=self._bound.is_from_test_task)
        return CheckChanged(check=self._bound.names, files=list(instead)[:MOST_NAMED], output=fixed.output)

    def finding(self) -> Finding | None:
        if not self._bound.failed_then:
            # It can prove nothing, so its form does not matter. It must still pass.
            return None if self._bound.in_suite else self._as_it_stands()
        try:
            return self._in_fixed_form()
        except NotCheckedError as error:
            what = f"the earlier version of its check ({some_of(list(self._bound.names), 2)})"
            return self._as_it_stands() or NotChecked(what=what, why=str(error))


def own_checks(case: Case) -> Iterator[Finding]:
    """Each story's checks, up to the first that fails."""
    for story in case.claim.stories:
        for bound in case.claim.checks.get(story.key, ()):
            finding = _CheckRun(case, StoryCheck(bound, story, case.binder)).finding()
            if finding:
                yield finding.replace(story=story.id)
            if isinstance(finding, CheckFails):
                return
            yield CommandsPassed(story=story.id)
