"""The Stop hooks that the runner's agent command adds to those that are installed."""

import contextlib
import shlex

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.registry import default_host
from ralph_check.ledger.store import open_ledger
from ralph_check.probe.shapes import IDLE_TURN
from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import some_of


def _added_by(agent: str, project: Project) -> list[Hook]:
    discover = default_host().hook_files.discover
    conditional = [hook for hook in discover(project.root, agent=agent).hooks if hook.condition and not hook.inactive]
    usual = discover(project.root).hooks if conditional else ()
    return [hook for hook in conditional if not hook.also_runs_among(usual)]


def with_last_agent(options: ProbeOptions, project: Project) -> ProbeOptions:
    """The options with the agent command of the project's last run, if they name none and that command adds hooks."""
    if options.agent or options.hooks:
        return options
    # Neither a broken ledger nor a file that has gone since may cost the verdict on the installed hooks.
    with contextlib.suppress(RalphError), open_ledger(project.root) as ledger:
        run = ledger.latest()
        if run and run.terms.runner and _added_by(run.terms.runner.agent, project):
            return options._replace(agent=run.terms.runner.agent)
    return options


def agent_hook_notes(agent: str, project: Project) -> list[str]:
    """What a person should know of the hooks that an agent command adds, before a run begins."""
    try:
        added = _added_by(agent, project)
    except RalphError as error:
        # The command may change folder or write that file first, so it is not refused.
        return [f"the agent command's hooks were not looked at: {error.cause}"]
    if not added:
        return []
    with Suite(project, ProbeOptions(shapes=(IDLE_TURN,), host=default_host().key, agent=agent)) as suite:
        report = suite.run([case for case in suite.cases if case.hook in added])
    if trapping := [each.hook.name for each in report.trapping]:
        found = f"{some_of(trapping)}, which never lets a turn end, so a call may last until --timeout"
    else:
        found = some_of([hook.name for hook in added])
    return [f"the agent command adds the Stop hook {found}; see ralph-check probe --agent {shlex.quote(agent)}"]
