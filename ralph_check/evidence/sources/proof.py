"""Whether a check that failed before a story's work did so for want of the story's code."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.commands.causes import command_needs_the_code, tests_that_need_the_code, without_bystanders
from ralph_check.evidence.commands.trials import NotCheckedError, Trial
from ralph_check.evidence.story_checks.bound_checks import StoryCheck
from ralph_check.model.findings import MOST_NAMED, CheckMet, Finding, NotTried


def _needs_the_code(case: Case, check: StoryCheck) -> bool:
    trials, bound = case.trials, check.bound
    change = trials.change(bound.tree, trials.tree)
    # The check keeps the form that it had. Other tests do not come along, since one may be what the story is to build.
    control = Trial(bound.command, change.after, change.earlier_form(bound.files), check.selection)
    earlier = control._replace(tree=change.before, instead={})
    tests = check.tests_in(trials.require_control(control, check.passes))
    failed = tests_that_need_the_code(trials, change, control, earlier, tests) if tests else []
    # A command is the story's check as a whole. A test in the suite may lie beside another story's.
    if failed and bound.in_suite:
        return bool(without_bystanders(trials, change, control, earlier, failed))
    if failed:
        return True
    first = trials.in_workspace(earlier)
    if tests and first.report is not None:
        return False
    # Its failure when it was bound was the first, so one more is a repeat.
    return not check.passes(first) and command_needs_the_code(trials, control, earlier, check.passes, times=1)


def proof(case: Case) -> Iterator[Finding]:
    """Each check that failed when it was bound, on the code of that moment."""
    for story in case.authors:
        for bound in (each for each in case.claim.checks.get(story.key, ()) if each.failed_then):
            try:
                if _needs_the_code(case, StoryCheck(bound, story, case.binder)):
                    tests, files = bound.names[:MOST_NAMED], bound.files[:MOST_NAMED]
                    yield CheckMet(story=story.id, tests=tests, files=files, author=bound.author)
            except NotCheckedError as error:
                yield NotTried(story=story.id, what="its check on the earlier code", why=str(error))
