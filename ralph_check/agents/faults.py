"""Telling what kept an agent from its work, from the status and the words that it gave."""

import re

from ralph_check.vocabulary import AgentFault

# Whole phrases of the clients', since a failing test may well be named for a rate limiter or a login page.
_PHRASES = {
    AgentFault.BILLING: (
        r"credit balance is too low|billing_error|insufficient_quota|quota exceeded\. check your plan"
        # Gemini says this of a limit for one minute too, and then names its page on rate limits.
        r"|exceeded your current quota(?![^\n]*gemini-api/docs/rate-limits)"
        r"|out of credits|hit your spend cap|insufficient (balance|credits)"
    ),
    AgentFault.RATE_LIMIT: (
        r"rate[ -]limit(ed)?|rate_limit_error|too many requests|usage limit|hit your (\w+ )?limit"
        r"|(5-hour|session|weekly) limit reached|out of extra usage|API Error: (\w+ \w+ \()?429"
    ),
    AgentFault.OUTAGE: (
        r"API Error:? \(?(5\d\d|repeated 529|overloaded|connection error|request timed out|unable to connect)"
        r"|overloaded_error|model is at capacity|currently experiencing high demand"
        r"|stream disconnected before completion|(unexpected|last) status:? 5\d\d"
        r"|APIError: (overloaded|internal server error|service unavailable|bad gateway|cannot connect)"
    ),
    AgentFault.LOGIN: (
        r"invalid api key|api key not valid|not logged in|run /login|401 unauthorized"
        r"|authentication_error|ProviderAuthError"
    ),
}
_STATUSES = {
    AgentFault.BILLING: (402,),
    AgentFault.RATE_LIMIT: (429,),
    AgentFault.OUTAGE: (408, *range(500, 600)),
    AgentFault.LOGIN: (401, 403),
}
_CLIENTS_OWN_LINE = re.compile(
    r"(?i)(error: )?(API Error\b|you(.ve| have) hit your|you.re out of extra usage|claude (ai )?usage limit reached"
    r"|(5-hour|session|weekly) limit reached|credit balance is too low|quota exceeded\. check your plan"
    r"|selected model is at capacity|your workspace is out of credits|you hit your spend cap"
    r"|we.re currently experiencing high demand|stream disconnected before completion)"
)
_USAGE = re.compile(r"(?im)^(usage:|for more information, try '--help'|positionals:)")
_REFUSAL = re.compile(
    r"(?im)^(error: )?(unknown (option|argument|command)|unexpected argument|invalid value|option '.*' argument"
    r"|the argument '.*' cannot be used).*"
)


def fault_in(status: int, said: str) -> AgentFault | None:
    """The fault of the provider or the account that an HTTP status or an agent's last words name."""
    for fault, phrases in _PHRASES.items():
        if status in _STATUSES[fault] or re.search(rf"(?i)\b({phrases})\b", said):
            return fault
    return None


def is_clients_own(line: str) -> bool:
    """Whether a line is a client's own report of a fault, which a script may pass on and still exit 0."""
    return _CLIENTS_OWN_LINE.match(line) is not None


def refusal_in(printed: str) -> str:
    """Why a program refused its command line, without the usage text around that; empty if it did not."""
    if found := _REFUSAL.search(printed):
        return found[0]
    if not _USAGE.search(printed):
        return ""
    error = re.search(r"(?im)^.*\berror:.*", printed)
    return error[0] if error else "it printed its usage text, and no reason"
