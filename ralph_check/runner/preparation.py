"""A run's terms, and refusing whatever would fail later, before any agent starts. Nothing here writes."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.hosts.agents.agent import Agent
from ralph_check.ledger.records import RunOptions, Terms
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.cap import default_cap, iterations_needed
from ralph_check.loop.run_terms import evidence_terms, file_rules, resumed_evidence_terms, verify_commands
from ralph_check.loop.runs.runner_lock import runner_root
from ralph_check.loop.runs.survey import survey
from ralph_check.loop.runs.transitions import Command, Phase, refusal
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.model import Scope
from ralph_check.plans.scope import resolve_scope
from ralph_check.prompts.story_prompt import read_template
from ralph_check.runner.repository.commit_messages import require_known_variables
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.state.file import read_state, state_paths
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import ScopeMode


class Preparation(NamedTuple):
    """All that was checked before any agent starts."""

    options: RunOptions
    agent: Agent
    template: str | None
    repository: Repository | None
    reviewer: Agent | None

    def require_installed(self, root: Path) -> None:
        """Raise RalphError if the agent or the reviewer is a client that is not there."""
        for each in filter(None, (self.agent, self.reviewer)):
            each.require_installed(root)


def _stall_after(project: Project, base: Terms, options: RunOptions) -> int:
    if options.stall_after is not None:
        return options.stall_after
    # Under --keep-going a story that idles is skipped, and under --parallel the others may be making progress.
    # In both cases the stuck threshold takes the place of the stall.
    if (options.keep_going or options.parallel > 1) and base.plan_path and options.stuck_threshold:
        return 0
    return project.settings.stall_after


def _terms(project: Project, base: Terms, options: RunOptions) -> Terms:
    if not base.plan_path and not base.verify:
        raise RalphError(
            "a run with no plan needs a verify command, to tell when the request is met", "give --verify-command"
        )
    if options.tests_first and not base.verify:
        raise RalphError("--tests-first has no command with which to run the tests", "give --verify-command")
    if options.tests_first and options.parallel > 1:
        raise RalphError("--tests-first writes one check at a time", "leave out either --tests-first or --parallel")
    settings, evidence = project.settings, base.evidence
    if evidence.reviewer and 0 < options.timeout < (evidence.reviewer_timeout or math.inf):
        evidence = evidence._replace(reviewer_timeout=options.timeout)
    return base._replace(
        evidence=evidence,
        verify_timeout=settings.verify_timeout,
        max_iterations=options.max_iterations,
        stall_after=_stall_after(project, base, options) * options.parallel,
        on_end=settings.on_end,
        runner=options,
    )


def new_terms(project: Project, work: Work, options: RunOptions, has_cap: bool = True) -> Terms:
    """The terms of a fresh run, over a request or else the project's plan. `has_cap` says that the user gave one."""
    settings = project.settings
    if work.request is not None:
        if work.plan or work.tag or not work.request.strip():
            raise RalphError("the request is empty, or a plan is named too", "give either a request or a plan")
        plan, base = None, Terms(Scope(ScopeMode.REQUEST), request=work.request)
    else:
        file = locate_plan(project, work, to_mark=True)
        plan = file.read()
        base = Terms(resolve_scope(plan, (), work.story_filter), file.format.name, project.shown(file.path))
    base = base._replace(verify=verify_commands(settings, work, plan), evidence=evidence_terms(settings, work, plan))
    if not has_cap:
        needed = iterations_needed(plan, base.scope, options.tests_first)
        options = options._replace(max_iterations=default_cap(options.max_iterations, needed))
    return _terms(project, base, options)


def resumed_terms(project: Project, earlier: Terms, changes: dict[str, Any], work: Work) -> Terms:
    """An earlier run's terms, with the options in `changes` and what `work` gives in place of its own."""
    options = earlier.runner or RunOptions(max_iterations=earlier.max_iterations, progress=project.settings.progress)
    base = earlier._replace(
        verify=work.verify or earlier.verify or project.settings.verify,
        evidence=resumed_evidence_terms(earlier.evidence, project.settings, work),
    )
    return _terms(project, base, options._replace(**changes))


def _require_no_loop(project: Project, is_resume: bool) -> None:
    if not is_resume:
        with open_ledger(project.root) as ledger:
            # Another runner is refused by the lock, and does not stand in the way of a dry run.
            survey(project, ledger, as_runner=True).require_room(Command.RUN)
    # A hook goes by the file, even where the run behind it has ended.
    if any(read_state(project.root, path).active for path in state_paths(project.root)):
        raise refusal(Phase.LOOP_ARMED, Command.RUN)


def prepare(project: Project, terms: Terms, is_resume: bool = False) -> Preparation:
    """Check that a run on these terms can begin. Raises RalphError if it cannot."""
    root, options = project.root, terms.runner or RunOptions()
    if runner_root(project):
        raise RalphError("an agent that works for a run cannot start another run", "start it from your own shell")
    _require_no_loop(project, is_resume)
    agent = Agent.parse(options.agent)
    if unreported := agent.unreported(options):
        flag, needed = unreported[0]
        raise RalphError(
            f"{flag} cannot be enforced, since the agent {agent.name} does not report its {needed}",
            "use --max-time or --max-iterations",
        )
    reviewer = Agent.parse(terms.evidence.reviewer, "reviewer") if terms.evidence.reviewer else None
    template = read_template(root / options.prompt) if options.prompt else None
    require_known_variables(project.settings.commit_message)
    repository = Repository.around(file_rules(project, terms))
    if options.parallel > 1 and not terms.plan_path:
        raise RalphError("--parallel needs stories", "give a plan, or leave it out")
    if options.commits:
        if repository is None:
            raise RalphError(
                f"{root} is not a git repository", "run git init, or leave out --auto-commit and --parallel"
            )
        repository.require_commits()
        if options.parallel > 1 and not repository.git.commit_of():
            raise RalphError("--parallel needs a commit to start each worktree from", "make a first commit")
    return Preparation(options, agent, template, repository, reviewer)
