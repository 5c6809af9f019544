"""A run that has been thought through and not yet armed: its plan, its scope and its prompt."""

import os
from typing import NamedTuple

from ralph_check.ledger.records import Terms
from ralph_check.loop.assessment import plan_file
from ralph_check.loop.run_terms import evidence_terms, resumed_evidence_terms, verify_commands
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import Plan, Scope
from ralph_check.plans.scope import open_plan
from ralph_check.preflight.test_command import find_test_command
from ralph_check.prompts.loop_prompt import REQUEST_PHRASE, Brief
from ralph_check.system.errors import UsageError
from ralph_check.system.files import MEGABYTE, read_text
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.test_runners.pytest import configures_pytest
from ralph_check.test_runners.seam import UsualCommand
from ralph_check.vocabulary import LoopHook, ScopeMode


class Draft(NamedTuple):
    """A run before it is armed. A request has no `file` and no `plan`."""

    file: PlanFile | None
    plan: Plan | None
    test_command: UsualCommand | None
    brief: Brief

    def under(self, hook: LoopHook) -> "Draft":
        """The draft with its prompt written for this hook."""
        return self._replace(brief=self.brief._replace(hook=hook))


def names_work(work: Work) -> bool:
    """Whether the flags say what to work on, as opposed to only how."""
    named = (work.plan, work.tag, work.request, work.request_file, work.story_filter)
    return bool(work.scope) or any(value is not None for value in named)


def named_run(project: Project, name: str | None, flags: Work) -> Work:
    """A `[runs.NAME]` table of the settings, with whatever the flags add or change."""
    if name is None:
        return flags
    runs = dict(project.settings.runs)
    if name not in runs:
        raise UsageError(
            f"the settings have no run named {name!r}", f"choose from: {', '.join(runs) or 'none are listed'}"
        )
    listed = runs[name]._replace(second_plan=None) if flags.plan else runs[name]
    return listed._replace(**{key: value for key, value in flags._asdict().items() if value not in (None, ())})


def _request(project: Project, work: Work) -> str | None:
    if work.request is None and work.request_file is None:
        return None
    if work.scope or work.plan or work.tag or work.story_filter or (work.request and work.request_file):
        raise UsageError("a request was given together with a plan or another request", "give one of them")
    text = read_text(project.root / work.request_file, MEGABYTE) if work.request_file else work.request or ""
    if not text.strip() or "\0" in text:
        raise UsageError(f"{work.request_file or 'the request'} is empty, or is not text", "say what the loop is to do")
    return text.replace("\r\n", "\n").encode(errors="replace").decode()


def _phrase(given: str | None, default: str) -> str:
    phrase = default if given is None else " ".join(given.split())
    if phrase in ("", "null") or "promise>" in phrase or not phrase.isprintable():
        raise UsageError(f"{given!r} cannot be a completion promise", "give the phrase alone, without tags")
    return phrase


def _draft(project: Project, work: Work, file: PlanFile | None, plan: Plan | None, scope: Scope, request: str) -> Draft:
    root, settings = project
    requirements = plan.requirements if plan else ()
    tests = find_test_command(project, [each for each in requirements if each.spec_id == scope.spec_id])
    words = file.format.words(scope.mode) if file else None
    usual_check = "pytest --ralph-complete" if configures_pytest(root) else "ralph-check check"
    brief = Brief(
        scope=scope,
        phrase=_phrase(work.completion_promise, words.phrase if words else REQUEST_PHRASE),
        max_iterations=work.cap,
        check_command=settings.check_command or usual_check,
        test_command=tests.command if tests else None,
        plan_path=os.path.relpath(file.path, root) if file else "",
        words=words,
        request=request,
        verify=verify_commands(settings, work, plan),
        evidence=evidence_terms(settings, work, plan),
        can_mark=bool(file and file.format.can_mark),
        rules=(*(plan.rules if plan else ()), *settings.rules),
    )
    return Draft(file, plan, tests, brief)


def new_draft(project: Project, work: Work) -> Draft:
    """The draft of a fresh run. Raises RalphError if its plan or request cannot be read."""
    if (request := _request(project, work)) is not None:
        return _draft(project, work, file=None, plan=None, scope=Scope(ScopeMode.REQUEST), request=request)
    return _draft(project, work, *open_plan(project, work), request="")


def resumed_draft(project: Project, work: Work, terms: Terms) -> Draft:
    """An earlier run's terms, except for what the flags give anew."""
    work = work._replace(
        verify=work.verify or tuple(terms.verify),
        max_iterations=terms.max_iterations if work.max_iterations is None else work.max_iterations,
    )
    scope = terms.scope
    # DPM's own rows do not always say what their run was over.
    if names_work(work) or (scope.mode is ScopeMode.EPIC and not scope.epic_ids):
        draft = new_draft(project, work)
    else:
        file = plan_file(project, terms)
        plan = file.read() if file else None
        if plan and not scope.description:
            named = [plan.documents[each].label for each in (scope.spec_id, *scope.epic_ids) if each in plan.documents]
            scope = scope._replace(description="; ".join(named))
        draft = _draft(project, work, file, plan, scope, terms.request)
    brief = draft.brief._replace(resumed=True)
    if not names_work(work) and not work.trust_plan_commands:
        brief = brief._replace(evidence=resumed_evidence_terms(terms.evidence, project.settings, work))
    if terms.phrase and work.completion_promise is None and brief.scope.mode == scope.mode:
        brief = brief._replace(phrase=terms.phrase)
    return draft._replace(brief=brief)
