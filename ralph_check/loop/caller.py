"""Telling whether a command comes from a run's own agent, or from a person."""

import contextlib
import os
from collections.abc import Iterator, Mapping

import psutil

from ralph_check.evidence.commands.verify import is_verifying
from ralph_check.hosts.detection import agent_shell
from ralph_check.ledger.store import Ledger
from ralph_check.loop.runs.runner_lock import RUNNER_VARIABLE, runner_root
from ralph_check.loop.runs.status import was_running_at
from ralph_check.system.client_process import process_space
from ralph_check.system.project import Project


def _environments(parents: list[psutil.Process]) -> Iterator[Mapping[str, str]]:
    """An agent can clear the variables of a command, and not those of the shell that runs it."""
    yield os.environ
    for parent in parents:
        with contextlib.suppress(psutil.Error, OSError):
            yield parent.environ()


def is_called_by_agent(project: Project, ledger: Ledger) -> bool:
    """Whether we were started by a session that has owned a loop here, or by a runner's agent."""
    if runner_root(project) or is_verifying(project.root):
        return True
    parents: list[psutil.Process] = []
    with contextlib.suppress(psutil.Error, OSError):
        parents = psutil.Process().parents()
    for env in _environments(parents):
        session = agent_shell(env)[1]
        if env.get(RUNNER_VARIABLE) == str(project.root) or (session and ledger.of_session(session)):
            return True
    run = ledger.latest()
    if run is None:
        return False
    host, session = agent_shell(os.environ)
    if host and host == run.terms.host and not (session and run.session_id):
        # With no id to compare, any session of the loop's client may be its own.
        return True
    pids, space = {parent.pid for parent in parents}, process_space()
    clients = filter(None, [run.terms.client, *(entry.client for entry in ledger.recent(run.id, 1))])
    return any(
        each.pid in pids and each.space == space and was_running_at(each.pid, run.updated_at) for each in clients
    )
