"""Choosing the host."""

from ralph_check.hosts.claude.host import ClaudeCode
from ralph_check.hosts.host import Host


def default_host() -> Host:
    """The host that commands work with."""
    return ClaudeCode()
