"""Telling which host has called our hook. This is apart from the registry, which is too slow to import on a stop."""

from ralph_check.hosts.claude.stop_event import ClaudeStopEvent, client_pid_here, session_here
from ralph_check.hosts.stop_event import StopEvent


def read_stop_event(payload: bytes) -> StopEvent:
    """The event in a hook's stdin. A payload that cannot be read is a plain stop, so that the loop goes on."""
    return ClaudeStopEvent(payload)


def caller() -> tuple[str, int]:
    """The session that this process was started from, and its client's pid. Outside one, they are empty and 0."""
    return session_here(), client_pid_here()
