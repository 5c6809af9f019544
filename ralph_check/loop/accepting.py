"""A person's acceptance of what runs left for review."""

from ralph_check.completion.drift import accepting, removed_work, standing_baseline
from ralph_check.completion.grading import graded
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.ledger.records import Run
from ralph_check.loop.assess import read_marks
from ralph_check.loop.leftovers import last_runs, unaccepted_removals
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.loop.transitions import Phase
from ralph_check.plans.model import REQUEST
from ralph_check.reports.sentences.evidence import review_line
from ralph_check.system.errors import RalphError


def _accept_run(lifecycle: Lifecycle, run: Run) -> list[str]:
    reading = read_marks(lifecycle.project, lifecycle.ledger, run)
    plan, scope, log = reading.plan, run.terms.scope, run.evidence or EvidenceLog()
    accepted = [review_line(item, 400) for item in log.shown.review]
    baseline = run.baseline
    if plan:
        removals = unaccepted_removals(lifecycle.ledger, run, plan, scope)
        # A resume would hold the run to its whole baseline, whoever has changed the plan.
        accepted += [
            text for text, _ in removed_work(removals if run.is_finished else standing_baseline(run, plan), plan, scope)
        ]
        baseline = accepting(baseline, plan, scope)
    if log.refusal and not log.refusal.is_for_red_suite:
        accepted.append(log.refusal.reasons[0])
    if not accepted:
        return []
    log = log._replace(stories={key: story._replace(review=()) for key, story in log.stories.items()}, refusal=None)
    stories = (REQUEST,) if REQUEST.key in log.stories and not plan else reading.stories
    unjudged = [story.key for story in stories if story.key in baseline.stories and baseline.stories[story.key].is_open]
    reading = reading._replace(stories=stories, log=log, reworded=())
    lifecycle.accept(run, baseline, graded(reading, set(unjudged) - log.stories.keys()).log)
    return accepted


def accept(lifecycle: Lifecycle) -> list[str]:
    """Accept the review items and the removed work of the last run on each plan, and return what they were.

    Raises RalphError while an agent is at work, since the judgement is not that agent's to make.
    """
    if lifecycle.survey().phase in (Phase.LOOP_ARMED, Phase.RUNNER_ALIVE):
        raise RalphError(
            "a run is in progress, and only a person may accept its review items", "pause or cancel it first"
        )
    return [text for run in last_runs(lifecycle.ledger).values() for text in _accept_run(lifecycle, run)]
