"""The project's assembled prompts, with their lint and their snapshots."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.named import hooks_to_probe
from ralph_check.hosts.registry import chosen_host
from ralph_check.loop.run_terms import evidence_terms, verify_commands
from ralph_check.plans.scope import one_story, open_plan
from ralph_check.preflight.draft import named_run, names_work, new_draft
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.probe.shapes import LONG_REASON
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.prompts.lint import Hazard, hazards_in, lint_instructions
from ralph_check.prompts.loop_prompt import Brief, assemble, instructions
from ralph_check.prompts.reviewer_prompt import IN_OUTLINE, reviewer_prompt
from ralph_check.prompts.snapshots import is_snapshot_name, snapshot_problems
from ralph_check.prompts.story_prompt import Assignment, read_template, story_prompt
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import LoopHook, Outcome

_PATH_FIELDS = ("plan", "request_file")
_LONGEST_COMMAND = 600


class NamedRun(NamedTuple):
    """Some work, with the name of its `[runs.NAME]` table if it has one."""

    name: str | None
    work: Work


class Prompt(NamedTuple):
    """An assembled prompt, under the name of its snapshot."""

    name: str
    text: str
    run: NamedRun
    problems: tuple[str, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    other_forms: tuple[str, ...] = ()
    """Its text under the other kind of hook. A snapshot may hold either, since CI seldom has its author's hook."""

    @classmethod
    def of_loop(cls, run: NamedRun, brief: Brief) -> "Prompt":
        """Assemble a loop's prompt, and lint our own part of it."""
        return cls(
            name=run.name or brief.scope.mode,
            text=assemble(brief),
            run=run,
            problems=tuple(lint_instructions(instructions(brief))),
            hazards=tuple(hazards_in(brief.request, brief.phrase)),
            other_forms=tuple(assemble(brief._replace(hook=hook)) for hook in LoopHook if hook is not brief.hook),
        )

    def snapshot_problems(self, project: Project, hooks: Sequence[str]) -> list[str]:
        """Why its snapshot does not hold it, if it does not. `hooks` are those that the flags name."""
        accept = _accepting_command(project, self.run, hooks)
        return snapshot_problems(project.root, self.name, (self.text, *self.other_forms), accept)

    def lint(self, report: ProbeReport | None) -> list[str]:
        """Its own problems, and whatever the probed loop hooks would do wrong with it."""
        return [*self.problems, *hook_problems(self.text, self.hazards, report)]


def hook_problems(text: str, hazards: Iterable[Hazard], report: ProbeReport | None) -> Iterator[str]:
    """Each hazard of a prompt that the probed loop hooks are not known to withstand, and a length that they cut."""
    hooks = report.loop_hooks if report else []
    for hazard in hazards:
        harmed = [hook.hook.name for hook in hooks if hook.outcome_of(hazard.shape) not in (Outcome.PASS, Outcome.SKIP)]
        if harmed or not hooks:
            who = f"{harmed[0]} mishandles (shape {hazard.shape})" if harmed else "many hooks mishandle"
            yield f"the request holds {hazard.text}, which {who}; reword it, or use ralph-check install"
    cut = [hook.hook.name for hook in hooks if hook.outcome_of(LONG_REASON) in (Outcome.FAIL, Outcome.ERROR)]
    if report and cut and not report.host.rules.feeds_back_whole(text):
        yield (
            f"{report.host.name} would cut the middle out of this prompt whenever {cut[0]} feeds it back; "
            f"move part of it into a file that it names, or use ralph-check install{report.host_flag}"
        )


def hook_among(hooks: Iterable[Hook]) -> LoopHook:
    """Whose hook would run a loop, of those that a host knows of."""
    return LoopHook.OURS if any(hook.is_ours and not hook.inactive for hook in hooks) else LoopHook.OTHER


def loop_hook(project: Project, named: Sequence[str]) -> LoopHook:
    """Whose hook would run a loop here. It goes by what is registered, so that a prompt needs no probe."""
    return hook_among(hooks_to_probe(chosen_host(project), project.root, named).hooks)


def _flags(work: Work, listed: Work) -> Iterator[str]:
    """The arguments that turn the work that the settings list into this work."""
    for field, value in work._asdict().items():
        flag = "--verify-command" if field == "verify" else f"--{field.replace('_', '-')}"
        if value is None or value == getattr(listed, field):
            continue
        if field == "scope":
            yield from value
        elif value is True:
            yield flag
        else:
            for each in value if isinstance(value, tuple) else [value]:
                yield from (flag, os.path.relpath(each) if field in _PATH_FIELDS else str(each))


def _accepting_command(project: Project, run: NamedRun, hooks: Sequence[str]) -> str:
    """The command that accepts the prompt of this run, and not that of some other."""
    name, work = run
    words = ["ralph-check", "prompt", *_flags(work, dict(project.settings.runs).get(name or "", Work()))]
    words += ["--run", name] if name else []
    words += [word for hook in hooks for word in ("--hook", hook)]
    command = shlex.join([*words, "--snapshot-update"])
    if command.isprintable() and len(command) <= _LONGEST_COMMAND:
        return command
    return "ralph-check prompt --snapshot-update, given the same request and options"


def runners_prompt(project: Project, run: NamedRun, story_name: str) -> Prompt:
    """The runner's prompt for a story, without the progress and failures that change as it runs."""
    root, settings = project
    file, plan, scope = open_plan(project, run.work)
    assignment = Assignment(
        plan=plan,
        story=one_story(plan, scope.stories(plan), story_name),
        prd=os.path.relpath(file.path, root),
        progress_file=settings.progress,
        verify=verify_commands(settings, run.work, plan),
        rules=settings.rules,
        evidence=evidence_terms(settings, run.work, plan),
    )
    template = read_template(root / run.work.prompt) if run.work.prompt else None
    return Prompt(run.name or "story", story_prompt(assignment, template), run)


def reviewers_prompt(project: Project, runs: Iterable[NamedRun]) -> list[Prompt]:
    """The reviewer's prompt in outline, if any of these runs has a reviewer. It is the same for them all."""
    for run in runs:
        if evidence_terms(project.settings, run.work, None).reviewer:
            return [Prompt("reviewer", reviewer_prompt(IN_OUTLINE, project.settings.rules), run)]
    return []


def prompts_of(project: Project, runs: Sequence[NamedRun], hook: LoopHook) -> list[Prompt]:
    """The prompt of each run, which is the runner's if the run names a story, and then the reviewer's."""
    prompts = []
    for run in runs:
        if run.work.story is None:
            prompts.append(Prompt.of_loop(run, new_draft(project, run.work).under(hook).brief))
        else:
            prompts.append(runners_prompt(project, run, run.work.story))
    return prompts + reviewers_prompt(project, runs)


def runs_under_test(project: Project, work: Work, run_name: str | None) -> list[NamedRun]:
    """The run that the flags name, else those that the settings list, else the one that a bare `arm` makes."""
    listed = [name for name, _ in project.settings.runs]
    for name in listed:
        if not is_snapshot_name(name):
            raise RalphError(f"the run name {name!r} cannot name a snapshot file", "use letters, digits, - and _")
        if name == "reviewer" and project.settings.reviewer:
            raise RalphError("a run named reviewer would share its snapshot with the reviewer", "give it another name")
    if run_name or names_work(work) or not listed:
        return [NamedRun(run_name, work)]
    return [NamedRun(name, named_run(project, name, work)) for name in listed]


def probe_for_hazards(
    project: Project, prompts: list[Prompt], hooks: tuple[str, ...], all_hooks: bool
) -> ProbeReport | None:
    """Play only the shapes that these prompts' lint depends on, if there are any."""
    shapes = tuple({hazard.shape for prompt in prompts for hazard in prompt.hazards})
    return probe(project, ProbeOptions(hooks=hooks, shapes=shapes, all_hooks=all_hooks)) if shapes else None
