"""A run's terms, from the flags, the settings and, if the user trusts it, the plan."""

import os

from ralph_check.ledger.records import Terms
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import Plan
from ralph_check.system.project import Project
from ralph_check.system.settings import Settings, Work
from ralph_check.tree.rules import FileRules
from ralph_check.vocabulary import Grade


def _given(commands: tuple[str, ...]) -> tuple[str, ...]:
    """An empty command would pass and test nothing, and no command can hold a NUL."""
    return tuple(command for command in commands if command.strip() and "\0" not in command)


def verify_commands(settings: Settings, work: Work, plan: Plan | None) -> tuple[str, ...]:
    """Those of the flags or else of the settings, and a trusted plan's own."""
    trusted = _given(plan.verify_commands) if plan and work.trust_plan_commands else ()
    return tuple(dict.fromkeys([*(work.verify or settings.verify), *trusted]))


def _reviewer_terms(settings: Settings, reviewer: str | None, terms: EvidenceTerms) -> EvidenceTerms:
    timeout = settings.verify_timeout if settings.reviewer_timeout is None else settings.reviewer_timeout
    if not (reviewer := (reviewer or "").strip()):
        return terms._replace(reviewer="")
    return terms._replace(reviewer=reviewer, reviewer_timeout=timeout, rules=terms.rules or settings.rules)


def evidence_terms(settings: Settings, work: Work, plan: Plan | None) -> EvidenceTerms:
    """The terms of a fresh launch."""
    require = work.require or settings.require
    trusted = plan.stories.values() if plan and work.trust_plan_commands else ()
    terms = EvidenceTerms(
        require=Grade(require) if require else None,
        junit=settings.junit,
        stories=settings.stories,
        shared=settings.worktree_links,
        trusts_plan=bool(work.trust_plan_commands),
        plan_commands={story.key: _given(story.commands) for story in trusted if story.commands},
    )
    return _reviewer_terms(settings, settings.reviewer if work.reviewer is None else work.reviewer, terms)


def unlaunched_evidence_terms(settings: Settings, work: Work) -> EvidenceTerms:
    """The terms of a run that had no baseline, and so has no check bound to any story."""
    return evidence_terms(settings, work, None)._replace(stories={})


def resumed_evidence_terms(earlier: EvidenceTerms, settings: Settings, work: Work) -> EvidenceTerms:
    """A launch's terms stand, since the agent may have edited the settings. Only a flag changes one."""
    if earlier == EvidenceTerms():
        # It had none to lose.
        return unlaunched_evidence_terms(settings, work)
    if work.reviewer is not None:
        earlier = _reviewer_terms(settings, work.reviewer, earlier)
    return earlier._replace(require=Grade(work.require)) if work.require else earlier


def file_rules(project: Project, terms: Terms, log: EvidenceLog | None = None) -> FileRules:
    """What each file is to a run. It follows from what was fixed at launch, so the agent has no say in it."""
    root, plan_format = project.root, FORMATS.get(terms.plan_format)
    progress = terms.runner.progress if terms.runner else terms.progress or project.settings.progress
    places = [root / terms.plan_path, *plan_format.later_places(root / terms.plan_path)] if plan_format else []
    return FileRules(
        root,
        progress=os.path.relpath(root / progress, root),
        # The plan may be a link to another file of the project.
        plan=list(dict.fromkeys(os.path.relpath(each, root) for path in places for each in (path, path.resolve()))),
        generated=plan_format.generated if plan_format else (),
        junit=terms.evidence.junit,
        outputs=frozenset(log.outputs if log else ()),
    )
