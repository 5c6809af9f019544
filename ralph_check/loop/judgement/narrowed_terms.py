"""Verify commands and settings that came to ask for less while work was open."""

from ralph_check.ledger.records import Baseline, Run
from ralph_check.loop.run_terms import evidence_terms
from ralph_check.model.findings import CommandDropped, Narrowed, ReviewerChanged
from ralph_check.model.results import SuiteState
from ralph_check.model.terms import Standards
from ralph_check.system.settings import Settings, Work
from ralph_check.vocabulary import Ending, ReportedAs


def standards_in(settings: Settings) -> Standards:
    """What the settings file asks for."""
    return Standards(settings.verify, evidence_terms(settings, Work(), None))


def standing_items(baseline: Baseline, settings: Settings) -> list[Narrowed]:
    """What a run has taken over and is still true, and what the settings have lost since its launch."""
    now = standards_in(settings)
    since = now.narrowed_from(baseline.settings) if baseline.settings else []
    taken_over = [item for item in baseline.narrowed if not item.in_settings or now.falls_short(item)]
    return list(dict.fromkeys([*taken_over, *(item.replace(in_settings=True) for item in since)]))


def never_worked(suite: SuiteState) -> set[str]:
    """The commands that failed without passing a single test. A person who replaces one is mending it."""
    return {
        command
        for command, passed in suite.passed.items()
        if not passed and all(each.outcome is not ReportedAs.PASSED for each in suite.reports.get(command, {}).values())
    }


def handed_on(earlier: Run, settings: Settings, terms: Standards | None, mended: set[str] | None) -> list[Narrowed]:
    """The items of a launch with these `terms`, or with None of a command that launches nothing.

    A person may put other verify commands in the place of those in `mended`. It is None if the agent launches.
    """
    now = standards_in(settings)
    by_launch = terms.narrowed_from(earlier.terms.standards) if terms else []
    # Once all that is left is for a person, they may settle for less.
    if earlier.ending is Ending.COMPLETE or (earlier.ending is Ending.STOP_UNVERIFIABLE and mended is not None):
        items = [item for item in earlier.shown.review if isinstance(item, Narrowed)]
        items += [item for item in by_launch if isinstance(item, ReviewerChanged)]
    else:
        items = standing_items(earlier.baseline, settings)
        accepted = {each for past in earlier.evidence.accepted for each in past.findings} if earlier.evidence else set()
        items += [item for item in by_launch if item.replace(in_settings=True) not in {*items, *accepted}]
    if mended is not None:
        # A person is launching, and may choose any reviewer. The run has seen it if the agent chose one.
        items = [item for item in items if not isinstance(item, ReviewerChanged) or item in earlier.shown.review]
    if mended and len((terms or now).verify) >= len(earlier.terms.verify):
        items = [item for item in items if not (isinstance(item, CommandDropped) and item.command in mended)]

    def is_still_true(item: Narrowed) -> bool:
        if item.in_settings:
            return now.falls_short(item)
        return terms is None or terms.falls_short(item)

    return list(dict.fromkeys(filter(is_still_true, items)))
