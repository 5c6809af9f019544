"""Choosing the host."""

from collections.abc import Iterable

from ralph_check.hosts.claude.host import CLAUDE_CODE
from ralph_check.hosts.codex.host import CODEX
from ralph_check.hosts.gemini.host import GEMINI
from ralph_check.hosts.host import Host
from ralph_check.system.project import Project
from ralph_check.system.settings import host_key

HOSTS: dict[str, Host] = {host.key: host for host in (CLAUDE_CODE, CODEX, GEMINI)}


def default_host() -> Host:
    """The host where neither a flag nor the settings name one."""
    return CLAUDE_CODE


def chosen_hosts(project: Project, given: Iterable[str] = ()) -> list[Host]:
    """The hosts that are `given`, or else those of the settings. Raises RalphError for a name that is no host's."""
    keys = [host_key(name, "--host") for name in given if name] or project.settings.host
    return [HOSTS[key] for key in dict.fromkeys(keys)] or [default_host()]


def chosen_host(project: Project, given: str | None = None) -> Host:
    """The one host that a command works with. Of several in the settings, that is the first."""
    return chosen_hosts(project, [given or ""])[0]
