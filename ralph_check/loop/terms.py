"""A run's terms, from the flags, the settings and, if the user trusts it, the plan."""

from ralph_check.ledger.evidence import EvidenceTerms
from ralph_check.ledger.records import Terms
from ralph_check.plans.model import Plan
from ralph_check.system.project import Project
from ralph_check.system.settings import Settings, Work
from ralph_check.vocabulary import Grade


def _given(commands: tuple[str, ...]) -> tuple[str, ...]:
    """An empty command would pass and test nothing, and no command can hold a NUL."""
    return tuple(command for command in commands if command.strip() and "\0" not in command)


def verify_commands(settings: Settings, work: Work, plan: Plan | None) -> tuple[str, ...]:
    """Those of the flags or else of the settings, and a trusted plan's own."""
    trusted = _given(plan.verify_commands) if plan and work.trust_plan_commands else ()
    return tuple(dict.fromkeys([*(work.verify or settings.verify), *trusted]))


def evidence_terms(settings: Settings, work: Work, plan: Plan | None) -> EvidenceTerms:
    """The terms of a fresh launch."""
    require = work.require or settings.require
    trusted = plan.stories.values() if plan and work.trust_plan_commands else ()
    return EvidenceTerms(
        require=Grade(require) if require else None,
        junit=settings.junit,
        stories=settings.stories,
        trusts_plan=bool(work.trust_plan_commands),
        plan_commands={story.key: _given(story.commands) for story in trusted if story.commands},
    )


def unlaunched_evidence_terms(settings: Settings, work: Work) -> EvidenceTerms:
    """The terms of a run that had no baseline, and so has no check bound to any story."""
    return evidence_terms(settings, work, None)._replace(stories={})


def resumed_evidence_terms(earlier: EvidenceTerms, settings: Settings, work: Work) -> EvidenceTerms:
    """A launch's terms stand, since the agent may have edited the settings. Only `--require` changes one."""
    if earlier == EvidenceTerms():
        # It had none to lose, as a run of the first release or of another tool has not.
        return unlaunched_evidence_terms(settings, work)
    return earlier._replace(require=Grade(work.require)) if work.require else earlier


def progress_file(project: Project, terms: Terms) -> str:
    """The file in which a run's agent keeps its notes."""
    return terms.runner.progress if terms.runner else project.settings.progress
