"""Telling which host has called our hook. This is apart from the registry, which is too slow to import on a stop."""

from collections.abc import Mapping

from ralph_check.hosts.stop_event import StopEvent, json_object


def read_stop_event(data: bytes) -> StopEvent:
    """The event in a hook's stdin. A payload that cannot be read is a plain stop, so that the loop goes on.

    Only the payload tells, since a client that was started from another's shell has that one's variables too.
    """
    payload = json_object(data)
    if payload.get("hook_event_name") == "AfterAgent":
        from ralph_check.hosts.gemini.stop_event import GeminiStopEvent

        return GeminiStopEvent(payload)
    if "turn_id" in payload and "prompt_id" not in payload:
        from ralph_check.hosts.codex.stop_event import CodexStopEvent

        return CodexStopEvent(payload)
    if "timestamp" in payload and "permission_mode" not in payload and payload.keys() & {"stop_reason", "stopReason"}:
        from ralph_check.hosts.copilot import CopilotStopEvent

        return CopilotStopEvent()
    from ralph_check.hosts.claude.stop_event import ClaudeStopEvent

    return ClaudeStopEvent(payload)


def agent_shell(env: Mapping[str, str]) -> tuple[str, str]:
    """The key of the host whose agent runs commands with these variables, and its session. Either may be empty."""
    if session := env.get("CLAUDE_CODE_SESSION_ID"):
        return "claude", session
    if session := env.get("CODEX_SESSION_ID") or env.get("CODEX_THREAD_ID"):
        return "codex", session
    key = "gemini" if env.get("GEMINI_CLI") else ""
    return key, env.get("GEMINI_SESSION_ID", "")


def caller() -> tuple[str, int]:
    """The session that this process was started from, and its client's pid. What is not known is empty or 0."""
    from ralph_check.hosts.claude import stop_event as claude
    from ralph_check.hosts.codex import stop_event as codex

    if session := claude.session_here():
        return session, claude.client_pid_here()
    return codex.session_here(), 0
