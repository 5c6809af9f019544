"""Reading a run's work under the terms of its launch. Nothing here is recorded."""

import contextlib
from collections.abc import Mapping

from ralph_check.completion.plan_drift import standing_baseline, with_plan_drift
from ralph_check.completion.reading import Reading
from ralph_check.completion.required_grade import graded, held_to_requirement
from ralph_check.completion.traversal import traverse
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.store import Ledger
from ralph_check.loop.judgement.narrowed_terms import standing_items
from ralph_check.loop.turn import Turn, declares_changed_tests
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.model.drift import VerifySettingChanged
from ralph_check.model.evidence import EvidenceLog, Refusal
from ralph_check.model.results import Verification
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import launched_plan
from ralph_check.plans.model import REQUEST, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.libraries import load_installed_libraries
from ralph_check.system.project import Project
from ralph_check.system.settings import load_settings
from ralph_check.vocabulary import Ending, ScopeMode, Verdict


def plan_file(project: Project, terms: Terms, known: Mapping[str, str] | None = None) -> PlanFile | None:
    """The plan that a run is over; None for a request. `known` is as in `PlanFile`."""
    if not terms.plan_format:
        return None
    return launched_plan(project.root, terms.plan_format, terms.plan_path, terms.scope.selection, known or {})


def _read_plan(project: Project, ledger: Ledger, run: Run) -> Reading:
    scope = run.terms.scope
    try:
        file = plan_file(project, run.terms, run.known_titles)
        plan = file.read() if file else None
    except RalphError as error:
        return Reading(Conclusion(Verdict.COULD_NOT_RUN, Cause.PLAN_UNREADABLE, detail=str(error)), scope, counts={})
    if plan is None:
        return Reading(Conclusion(Verdict.WORK, Cause.REQUEST_OPEN), scope, counts={"stories": 0, "stories_done": 0})
    return with_plan_drift(traverse(plan, scope, ledger.skips(run.id)), standing_baseline(run, plan))


def read_marks(project: Project, ledger: Ledger, run: Run) -> Reading:
    """What the plan says now, within the scope fixed at launch. No command is run."""
    reading = _read_plan(project, ledger, run)
    drift, at_launch, settings = reading.drift, run.baseline.settings, project.settings
    if run.terms.runner:
        # The runner read them when it began, and its agent may have edited them since.
        with contextlib.suppress(RalphError):
            settings = load_settings(project.root)
    if at_launch and tuple(at_launch.verify) != settings.verify:
        drift += (VerifySettingChanged(),)
    return reading.with_commands(run.terms.verify)._replace(
        drift=drift,
        narrowed=tuple(standing_items(run.baseline, settings)),
        terms=run.terms.evidence,
        log=(run.evidence or EvidenceLog())._replace(refusal=None),
    )


def is_due_for_verification(reading: Reading, closing: bool) -> bool:
    """Verify commands run once the marks leave nothing to do. A request has none, so its check runs them at once."""
    return reading.is_at_an_end or (reading.scope.mode is ScopeMode.REQUEST and not closing)


def unjudged_stories(run: Run, reading: Reading) -> list[Story]:
    """The stories that have been marked since launch, and not accepted."""
    at_launch = run.baseline.stories
    return [
        story
        for story in reading.done
        if story.key not in reading.log.stories and (story.key not in at_launch or at_launch[story.key].is_open)
    ]


def with_agents_edits(run: Run, reading: Reading) -> EvidenceLog:
    """The reading's log, with what has been done to the plan: the stories that were claimed, removed or reworded."""
    log = reading.log
    if reading.plan is None:
        return log
    claims = {**dict.fromkeys((story.key for story in unjudged_stories(run, reading)), ()), **log.claims}
    return log._replace(claims=claims, altered=sorted({each.key for each in reading.drift} - {""}))


def _standing_refusal(run: Run, reading: Reading, turn: Turn, unjudged: list[Story]) -> Refusal | None:
    """The last refusal, if this stop brings no new mark, change or claim for which to run the tests again."""
    log = run.evidence
    if log is None or log.refusal is None or log.refusal.is_only_a_warning or turn.promised or not turn.closing:
        return None
    if declares_changed_tests(turn.last_words):
        return None
    is_same_work = log.refusal.fingerprint == turn.fingerprint != ""
    is_same_marks = log.refusal.among == tuple(story.key for story in unjudged)
    return log.refusal if is_same_work and is_same_marks and not reading.is_at_an_end else None


def _run_command(project: Project, run: Run, turn: Turn, command: str) -> Verification:
    load_installed_libraries()
    from ralph_check.loop.judgement.run_judge import verifier_in  # Slow to import, and many loops have no command.

    return verifier_in(project, run, turn).run(command)


def verify_reading(project: Project, run: Run, marks: Reading, turn: Turn) -> Reading:
    """A reading of the marks, with a request's promise, and with whatever is due to be run and judged."""
    reading = marks
    if reading.verdict is Verdict.COULD_NOT_RUN:
        return reading._replace(log=run.evidence or reading.log)
    if reading.scope.mode is ScopeMode.REQUEST and turn.promised:
        reading = reading._replace(conclusion=Conclusion(Ending.COMPLETE, Cause.PROMISE_GIVEN), stories=(REQUEST,))
    unjudged = unjudged_stories(run, reading)
    # The runner has verified each story that it accepted, so what is red by now is the work of one that it gave up.
    is_settled = run.terms.runner is not None and reading.verdict is Ending.STOP_BLOCKED
    if not unjudged and (is_settled or not is_due_for_verification(reading, turn.closing)):
        return graded(reading)
    if refusal := _standing_refusal(run, reading, turn, unjudged):
        return graded(reading.with_refusal(refusal), refusal.among)
    if not run.is_ours:
        # Another tool's loop had no launch, so there is nothing to compare with.
        results = [_run_command(project, run, turn, command) for command in run.terms.verify]
        return held_to_requirement(graded(reading.with_verification(results)))
    # Most stops have nothing to judge, and all this is slow to import.
    load_installed_libraries()
    from ralph_check.loop.judgement.run_judge import judged

    return judged(project, run, reading, turn, unjudged)


def assess(project: Project, ledger: Ledger, run: Run, turn: Turn) -> Reading:
    """The marks, and whatever is due to be run and judged."""
    return verify_reading(project, run, read_marks(project, ledger, run), turn)
