"""Asking the judge whether stories may be marked, or stay marked, by how the commands do right now."""

from collections.abc import Collection, Sequence

from ralph_check.completion.reading import Reading
from ralph_check.evidence.case import Before, Claim, Occasion
from ralph_check.evidence.commands.trials import Trials
from ralph_check.evidence.judge import judge
from ralph_check.evidence.story_checks.bound_checks import checks_of
from ralph_check.ledger.records import Terms
from ralph_check.loop.judgement.run_trials import trials_for, verifier_for
from ralph_check.model.evidence import EvidenceLog, Refusal, StoryEvidence
from ralph_check.model.findings import Finding, Objection, Support
from ralph_check.model.grades import grade
from ralph_check.model.results import SuiteState
from ralph_check.plans.model import Story
from ralph_check.system.project import Project
from ralph_check.vocabulary import Grade


def terms_of(project: Project, reading: Reading) -> Terms:
    """The terms that a reading was taken under, for a command that has no run."""
    plan, settings = reading.plan, project.settings
    return Terms(
        scope=reading.scope,
        plan_format=plan.format_name if plan else "",
        plan_path=project.shown(plan.path) if plan else "",
        verify=reading.verify_commands,
        verify_timeout=settings.verify_timeout,
        evidence=reading.terms,
    )


def judge_marks(
    trials: Trials, stories: Sequence[Story], among: Sequence[Story], suite: SuiteState, awaited: Collection[str] = ()
) -> list[Finding]:
    """What the verify commands and the stories' own commands show. `suite` and `awaited` say which may fail."""
    claim = Claim(stories, among, checks_of(stories, trials.terms.evidence, {}), Occasion.MARKING, awaited=awaited)
    return judge(Before(suite=suite), trials, claim, trials.terms)


def as_it_stands(project: Project, reading: Reading) -> Reading:
    """The reading once the verify commands, and at an end each done story's own, have run."""
    if reading.verification and not reading.is_at_an_end:
        return reading
    terms = terms_of(project, reading)
    trials = trials_for(project, terms, EvidenceLog(), verifier_for(project, terms))
    trials.take_as_known(reading.verification)
    reading = reading.with_verification(trials.verify())
    if not reading.is_at_an_end or not (terms.evidence.stories or terms.evidence.plan_commands):
        return reading
    findings = judge_marks(trials, reading.done, reading.stories, SuiteState())
    by_id = {each.id: each for each in reading.done}
    if objections := [each for each in findings if isinstance(each, Objection)]:
        return reading.with_refusal(Refusal([by_id[each.story].key for each in objections], objections))
    judged = dict(reading.log.stories)
    for support in (each for each in findings if isinstance(each, Support)):
        story = by_id[support.story]
        known = judged.get(story.key) or StoryEvidence(story.id, Grade.MARKED, story.title)
        judged[story.key] = known._replace(grade=grade([support], earned=known.grade))
    return reading._replace(log=reading.log._replace(stories=judged))
