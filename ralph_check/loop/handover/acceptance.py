"""A person's acceptance of what runs left for review."""

import contextlib
import time
from collections.abc import Collection, Sequence

from ralph_check.completion.plan_drift import accepting, plan_drift
from ralph_check.completion.reading import Reading
from ralph_check.completion.required_grade import graded
from ralph_check.ledger.records import Baseline, Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.assessment import read_marks, unjudged_stories
from ralph_check.loop.caller import is_called_by_agent
from ralph_check.loop.judgement.narrowed_terms import standards_in
from ralph_check.loop.run_terms import file_rules
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.runs.transitions import Phase
from ralph_check.model.drift import Drift
from ralph_check.model.evidence import Acceptance, EvidenceLog, StoryEvidence
from ralph_check.model.findings import Finding, NotChecked, Reworded, SuiteRed
from ralph_check.model.opinions import Opinion
from ralph_check.plans.model import COMPLETE, REQUEST, Story
from ralph_check.plans.scope import matching_stories, one_story
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Ending, Grade, ReadBy


def _changes_to_plan(run: Run, reading: Reading) -> list[Drift]:
    """What the owner has changed since a run finished needs no acceptance. A resume would hold any removal."""
    seen = set(reading.log.altered)
    changes = [each for each in reading.drift if each.key in seen or (each.hides_open_work and not run.is_finished)]
    if reading.plan:
        whole_plan = run.terms.scope._replace(story_filter="", story_ids=())
        changes += plan_drift(Baseline(stories=run.baseline.set_aside), reading.plan, whole_plan)
    return changes


def _claims(run: Run, reading: Reading) -> dict[Story, list[Finding]]:
    """The done stories that the run did not accept, each with what stands against it."""
    log, claims = run.evidence or EvidenceLog(), {}
    for story in reading.done:
        found = [each for each in log.claims.get(story.key, ()) if not isinstance(each, SuiteRed)]
        # A paused run will judge its marks itself.
        if found or (story.key in log.claims and run.conclusion):
            claims[story] = found or [NotChecked(story=story.id, what="its work", why="its run ended first")]
    return claims


def _after_last_story(project: Project, run: Run, reading: Reading) -> list[Finding]:
    """What the agent changed once every story was accepted, if the run ended before its finish was judged."""
    log = reading.log
    if run.ending in (None, Ending.COMPLETE) or not reading.is_at_an_end or not log.tree or not log.left_at:
        return []
    with contextlib.suppress(RalphError):
        if trees_of(project.root).work(log.tree, log.left_at, file_rules(project, run.terms, log)):
            return [NotChecked(what="what changed after the last story", why="the run ended first")]
    return []


def _cleared(log: EvidenceLog, waived: Collection[Story]) -> EvidenceLog:
    stories = {story.key: StoryEvidence(story.id, Grade.MARKED, story.title, was_built=True) for story in waived}
    return log._replace(
        stories={key: story._replace(review=()) for key, story in {**stories, **log.stories}.items()},
        former=[story._replace(review=()) for story in log.former if story.was_built],
        claims={key: findings for key, findings in log.claims.items() if key not in stories},
        altered=(),
    )


def _marks(lifecycle: Lifecycle, run: Run) -> Reading:
    reading = read_marks(lifecycle.project, lifecycle.ledger, run)
    if reading.plan is None and REQUEST.key in reading.log.stories:
        return reading._replace(stories=(REQUEST,))
    return reading


def _save(lifecycle: Lifecycle, run: Run, baseline: Baseline, reading: Reading) -> None:
    """No command has been run, so the suite is as red as it was."""
    log = graded(reading, [each.key for each in unjudged_stories(run, reading)]).log
    lifecycle.start_anew(run, baseline, log._replace(shown=log.shown._replace(is_red=run.shown.is_red)))


def _accept_run(lifecycle: Lifecycle, run: Run) -> Acceptance | None:
    project = lifecycle.project
    reading = _marks(lifecycle, run)
    claims = _claims(run, reading)
    unjudged = [each for found in claims.values() for each in found] or _after_last_story(project, run, reading)
    since = () if run.is_finished else graded(reading).log.shown.review
    findings = [each.replace(output="") for each in dict.fromkeys([*run.shown.review, *since, *unjudged])]
    reworded = {each.change for each in findings if isinstance(each, Reworded)}
    changes = [each for each in _changes_to_plan(run, reading) if each not in reworded]
    if not findings and not changes:
        return None
    acceptance = Acceptance(time.time(), findings, changes)
    log = _cleared(reading.log, claims)._replace(accepted=[*reading.log.accepted, acceptance])
    if unjudged:
        log = log._replace(tree=log.left_at or log.tree)
    baseline = accepting(run.baseline, reading.plan, run.terms.scope) if reading.plan else run.baseline
    baseline = baseline._replace(settings=standards_in(project.settings), narrowed=())
    _save(lifecycle, run, baseline, reading._replace(log=log, reworded=(), narrowed=()))
    return acceptance


def _named(reading: Reading, token: str) -> Story | None:
    """The story that a token names, in the plan or among those that have left it."""
    in_plan = list(reading.plan.stories.values()) if reading.plan else list(reading.stories)
    if matching_stories(in_plan, token):
        return one_story(reading.plan, in_plan, token) if reading.plan else REQUEST
    gone = {key: each for key, each in reading.log.stories.items() if key not in {story.key for story in in_plan}}
    gone |= {each.id: each for each in reading.log.former}
    stories = [Story(each.id, each.id, 0, each.title, COMPLETE, title_key=key) for key, each in gone.items()]
    return next(iter(matching_stories(stories, token)), None)


def _as_read(project: Project, found: StoryEvidence, tree: str) -> StoryEvidence:
    files: list[str] = []
    with contextlib.suppress(RalphError):
        files = sorted({path for pair in found.changes for path in trees_of(project.root).edits(*pair)})
    return found._replace(review=(), not_read="", opinion=Opinion(ReadBy.PERSON, files=files, tree=tree))


def refuse_open_stories(names: list[str]) -> None:
    """Raise RalphError if a person has asked to accept these stories, which are not marked done."""
    if names:
        cause = f"only a story that is marked done can be accepted, and the plan has {some_of(names)} as open"
        raise RalphError(cause, "finish the work first")


def _accept_stories(lifecycle: Lifecycle, run: Run, reading: Reading, stories: Sequence[Story]) -> Acceptance:
    project, log = lifecycle.project, reading.log
    refuse_open_stories([story.ref for story in stories if story.status != COMPLETE])
    ids, keys, claims = {each.id for each in stories}, {each.key for each in stories}, _claims(run, reading)
    findings: list[Finding] = [item for item in graded(reading).log.shown.review if item.story in ids]
    findings += [each for story in stories for each in claims.get(story, ())]
    # Another feature's plan may have had a story of the same id.
    accepted = {(story.id, story.title) for story in stories}
    former = [each for each in log.former if (each.id, each.title) not in accepted]
    have_left = {(each.id, each.title) for each in log.former}
    judged, tree = dict(log.stories), ""
    with contextlib.suppress(RalphError, OSError):
        tree = trees_of(project.root).save()
    for story in stories:
        if story.key not in judged and (story.id, story.title) in have_left:
            continue
        unjudged = StoryEvidence(story.id, Grade.MARKED, story.title, was_built=True)
        judged[story.key] = _as_read(project, judged.get(story.key, unjudged), tree)
    if claims and all(story.key in keys for story in claims):
        # Their work was never judged, and would count as the next story's.
        log = log._replace(tree=log.left_at or log.tree)
    acceptance = Acceptance(
        time.time(), [each.replace(output="") for each in findings], stories=[each.label for each in stories], tree=tree
    )
    log = log._replace(
        stories=judged,
        former=former,
        claims={key: found for key, found in log.claims.items() if key not in keys},
        altered=[key for key in log.altered if key not in keys],
        accepted=[*log.accepted, acceptance],
    )
    baseline = run.baseline
    if reading.plan:
        now = accepting(baseline, reading.plan, run.terms.scope).stories
        baseline = baseline._replace(stories={**baseline.stories, **{key: now[key] for key in keys & now.keys()}})
    reworded = tuple(item for item in reading.reworded if item.story not in ids)
    _save(lifecycle, run, baseline, reading._replace(log=log, reworded=reworded))
    return acceptance


def _accept_named(lifecycle: Lifecycle, tokens: Sequence[str]) -> Acceptance:
    """The stories are looked for in the plan that was last run on, and then in the others."""
    runs = sorted(lifecycle.ledger.last_on_each_plan(), key=lambda run: run.started_at, reverse=True)
    unknown = list(tokens)
    for run in runs:
        reading = _marks(lifecycle, run)
        named = {token: _named(reading, token) for token in tokens}
        if all(named.values()):
            return _accept_stories(lifecycle, run, reading, list(dict.fromkeys(filter(None, named.values()))))
        unknown = min(unknown, [token for token, story in named.items() if story is None], key=len)
    raise UsageError(
        f"no run here has a story {unknown[0]!r}",
        "give an id or a title that ralph-check report or ralph-check review shows",
    )


def require_a_person(lifecycle: Lifecycle) -> None:
    """Raise RalphError unless a person has called us, and no agent is at work."""
    if is_called_by_agent(lifecycle.project, lifecycle.ledger):
        raise RalphError(
            "only a person may accept a run's work or send it back, and this command came from the run's own session",
            "leave that to a person, who works from a terminal of their own",
        )
    found = lifecycle.found
    # A check may end a run in the middle of the agent's turn, which is over only once the hook has let go.
    state_file = found.current.state_file if found.current else None
    if (state_file and state_file.active) or found.phase in (Phase.LOOP_ARMED, Phase.RUNNER_ALIVE):
        raise RalphError(
            "a run is in progress, and only a person may accept its work or send it back", "wait until the run is over"
        )


def take_acceptance_back(lifecycle: Lifecycle, story: Story) -> None:
    """Forget who has read a story that a person has sent back."""
    for run in lifecycle.ledger.last_on_each_plan():
        log = run.evidence or EvidenceLog()
        if (found := log.stories.get(story.key)) and found.title == story.title:
            shown = [
                each._replace(opinion=None, is_open=True) if each.id == found.id else each for each in log.shown.stories
            ]
            stories = {**log.stories, story.key: found._replace(opinion=None)}
            lifecycle.start_anew(
                run, run.baseline, log._replace(stories=stories, shown=log.shown._replace(stories=shown))
            )


def accept(lifecycle: Lifecycle, tokens: Sequence[str] = ()) -> list[Acceptance]:
    """Accept these stories as read. With none, accept the review items and the removed work of every plan.

    Raises RalphError as `require_a_person` does.
    """
    require_a_person(lifecycle)
    if tokens:
        return [_accept_named(lifecycle, tokens)]
    return [accepted for run in lifecycle.ledger.last_on_each_plan() if (accepted := _accept_run(lifecycle, run))]
