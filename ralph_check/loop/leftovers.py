"""What the last run on a plan leaves to later commands: its grades, its review items, and work that it removed."""

from collections.abc import Sequence

from ralph_check.completion.drift import removed_work, standing_baseline
from ralph_check.conclusion import Cause
from ralph_check.ledger.evidence import EvidenceLog, Refusal, ReviewItem, StoryEvidence
from ralph_check.ledger.records import Baseline, Run
from ralph_check.ledger.store import Ledger
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import Plan, Scope, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Author, Ending, Grade, ReviewKind

_RUNS_LOOKED_AT = 20


def last_runs(ledger: Ledger, apart_from: str = "") -> dict[str, Run]:
    """Our last run on each plan, by the plan's path. That of a request is under the empty one."""
    runs: dict[str, Run] = {}
    for run in ledger.recent_runs(_RUNS_LOOKED_AT):
        if run.is_ours and run.id != apart_from:
            runs.setdefault(run.terms.plan_path, run)
    return runs


def last_run_on(project: Project, ledger: Ledger, plan: Plan, apart_from: str = "") -> Run | None:
    """Our last run on this plan, if there has been one lately."""
    runs, follow = last_runs(ledger, apart_from), FORMATS[plan.format_name].follow
    moved = (run for path, run in runs.items() if path and follow(project.root, project.root / path) == plan.path)
    run = runs.get(project.shown(plan.path)) or next(moved, None)
    return run if run and run.terms.scope.tag == plan.selection.tag else None


def unfinished_predecessor(ledger: Ledger, run: Run) -> Run | None:
    """The last run on the same plan or request, if it may have left work in the tree that was never judged."""
    earlier = last_runs(ledger, apart_from=run.id).get(run.terms.plan_path)
    if earlier is None or earlier.ending is Ending.COMPLETE or earlier.terms.request != run.terms.request:
        return None
    log = earlier.evidence
    # A story that is still marked over a refusal gets a review item instead.
    is_carried_otherwise = bool(log and log.refusal and not log.refusal.is_for_red_suite and run.terms.plan_path)
    return earlier if log and log.tree and not is_carried_otherwise else None


def _is_same_plan(baseline: Baseline, plan: Plan) -> bool:
    """People put the next feature's plan in the last one's place."""
    titles = {(story.key, story.title) for story in plan.stories.values()}
    return any((key, story.title) in titles for key, story in baseline.stories.items())


def _is_in_scope(key: str, plan: Plan, scope: Scope, earlier: Scope) -> bool:
    if story := plan.by_key(key):
        return story in scope.stories(plan)
    return scope.story_filter in ("", earlier.story_filter)


def unaccepted_removals(ledger: Ledger, run: Run, plan: Plan, scope: Scope) -> Baseline:
    """The part of a run's baseline from which open work was removed while it ran, and is still missing.

    What was removed after its last iteration is a person's doing, unless the agent got rid of the loop first.
    """
    removals = list(removed_work(standing_baseline(run, plan), plan, run.terms.scope))
    if not removals:
        return Baseline()
    seen = {text for entry in ledger.history(run) for text in entry.drift}
    was_unwatched = run.conclusion is not None and run.conclusion.cause is Cause.STATE_GONE
    takes_all = was_unwatched and _is_same_plan(run.baseline, plan)
    stories = {}
    untraced: dict[str, str] = {}
    for text, part in removals:
        if takes_all or text in seen or any(story.is_carried for story in part.stories.values()):
            untraced |= part.untraced
            for key, story in part.stories.items():
                if _is_in_scope(key, plan, scope, run.terms.scope):
                    stories[key] = story._replace(is_carried=True)
    return Baseline(stories=stories, untraced=untraced)


def _changed_since(project: Project, log: EvidenceLog) -> set[str] | None:
    """The files that have changed since a run last accepted a story; None if that cannot be told."""
    from ralph_check.ledger.saved_trees import trees_of  # Slow to import, and most checks have no need of it.

    try:
        trees = trees_of(project.root)
        return set(trees.edits(log.tree, trees.save()))
    except (RalphError, OSError):
        return None


def _as_accepted(log: EvidenceLog, found: StoryEvidence, changed: set[str] | None, verifies: bool) -> StoryEvidence:
    """A grade lasts as long as the tests that it rests on, and a review item until a person accepts it."""
    reworded = [item for item in log.shown.review if item.story == found.id and item.kind is ReviewKind.REWORDED]
    review = [*found.review, *(item for item in reworded if item not in found.review)]
    has_own_command = Author.SETTINGS in found.authors or Author.PLAN in found.authors
    is_run_again = has_own_command or (verifies and bool(found.tests))
    if not is_run_again or (found.files and (changed is None or not changed.isdisjoint(found.files))):
        return StoryEvidence(found.id, Grade.MARKED, found.title, review=review)
    return found._replace(review=review, before="", after="", checked_at="")


def _as_refused(refusal: Refusal, story: Story) -> StoryEvidence:
    text = f"not checked since its run refused it: {refusal.reasons[0]}"
    review = [ReviewItem(ReviewKind.NOT_CHECKED, story.id, text, refusal.output)]
    return StoryEvidence(story.id, Grade.MARKED, story.title, review=review)


def carried_stories(project: Project, run: Run, done: Sequence[Story], verifies: bool) -> dict[str, StoryEvidence]:
    """What a run found of the stories that are still done. `verifies` says that there are verify commands now."""
    log = run.evidence or EvidenceLog()
    changed = _changed_since(project, log) if any(each.files for each in log.stories.values()) else set()
    # A red suite shows itself to any later command.
    refusal = log.refusal if log.refusal and not log.refusal.is_for_red_suite else None
    carried, by_title = {}, {each.title: each for each in log.stories.values() if each.title}
    for story in done:
        found, at_launch = log.stories.get(story.key), run.baseline.stories.get(story.key)
        if found is None and at_launch is None:
            # The run knew it by an id that its text no longer gives.
            found = by_title.get(story.title)
        if refusal and story.key in refusal.stories and (at_launch is None or at_launch.title == story.title):
            carried[story.key] = _as_refused(refusal, story)
        elif found and found.title == story.title:
            carried[story.key] = _as_accepted(log, found, changed, verifies)
    return carried
