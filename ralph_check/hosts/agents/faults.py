"""Telling what kept an agent from its work, from the status and the words that it gave."""

import re

from ralph_check.system.text import last_lines
from ralph_check.vocabulary import AgentFault

# How each client's own message begins.
_MESSAGES = {
    AgentFault.BILLING: (
        r"(your )?credit balance (is )?too low|quota exceeded\. check your plan|insufficient (balance|credits)"
        r"|(you.re|you are|your (workspace|org|organization) is) out of (extra usage|usage|credits)"
        r"|you(.ve| have)? (hit|reached) your ([\w']+ ){0,3}(spend (limit|cap)|credit limit)"
        r"|usage credits (ran out|(are )?required)|[\w. ]{1,20} requires usage credits"
        r"|your (usage allocation has been disabled|group.s usage limit is set to|seat type doesn.t include)"
        r"|your organization.s usage credit|this service is disabled for your org|to use codex with your chatgpt plan"
        # Gemini says this of a limit for one minute too, and then names its page on rate limits.
        r"|you exceeded your current quota(?![^\n]*gemini-api/docs/rate-limits)"
    ),
    AgentFault.RATE_LIMIT: (
        r"you(.ve| have) (hit|reached) your ([\w.-]+ ){0,3}limit|you(.ve| have) exhausted your (daily quota|capacity)"
        r"|(claude (ai )?)?(usage|5-hour|session|weekly) limit reached|you exceeded your current quota"
        r"|quota exceeded for (quota )?metric|resource has been exhausted|server is temporarily limiting requests"
        r"|API Error: (\w+ \w+ \()?429|exceeded retry limit, last status: 429"
    ),
    AgentFault.OUTAGE: (
        r"API Error:? \(?(5\d\d|repeated 529|overloaded|connection error|request timed out|unable to connect)"
        r"|(selected )?model is at capacity|we.re currently experiencing high demand"
        r"|stream disconnected before completion|(unexpected|exceeded retry limit, last) status:? 5\d\d"
        r"|APIError: (overloaded|internal server error|service unavailable|bad gateway|cannot connect)"
    ),
    AgentFault.LOGIN: (
        r"(invalid api key|not logged in)(?=\W*(please run|fix external|$))|api key not valid|please run /login"
        r"|(failed to authenticate\. )?API Error: 401|unexpected status 401|ProviderAuthError"
    ),
}
# What any API may say. A story may be about these too, so they count only in what is known to be a provider's error.
_COMMON_WORDS = {
    AgentFault.BILLING: r"billing_error|insufficient_quota|out of credits",
    AgentFault.RATE_LIMIT: r"rate[ _-]?limit(ed|_?error)?|too many requests|usage limit|resource_exhausted",
    AgentFault.OUTAGE: r"overloaded(_error)?|experiencing high demand|last status:? 5\d\d",
    AgentFault.LOGIN: r"invalid api key|not logged in|401 unauthorized|authentication_?error",
}
_STATUSES = {
    AgentFault.BILLING: (402,),
    AgentFault.RATE_LIMIT: (429,),
    AgentFault.OUTAGE: (408, *range(500, 600)),
    AgentFault.LOGIN: (401, 403),
}
# What a script or a logger puts before a message: signs, a time, tags, and the word "error".
_LEAD = re.compile(
    r"(?i)([^\w\[\n]|\[(?!API Error)[^\]\n]{0,40}\]|\[|\d[\d:./TZ+-]{4,}|(error|fatal|claude|codex|gemini|opencode):)*"
)
# Whole lines by which a provider's error is known, whatever else they say.
_PROVIDERS_ERROR = re.compile(
    r"(?i)API Error\b|error when talking to gemini|(openai|anthropic|litellm)[\w.]*Error:|\w+QuotaError:"
    r"|an unexpected critical error occurred"
)
_BARE_LIMIT = re.compile(r"(?i)((429:? )?too many requests|rate[ -]limit(ed| reached| exceeded))([.:,]|$| for )")
_LINES_OF_A_TRACE = 40
_USAGE = re.compile(r"(?im)^(usage:|for more information, try '--help'|positionals:)")
_REFUSAL = re.compile(
    r"(?im)^(error: )?(unknown (option|argument|command)|unexpected argument|invalid value|option '.*' argument"
    r"|the argument '.*' cannot be used).*"
)


def fault_in(status: int, error: str) -> AgentFault | None:
    """The fault of the provider or the account that an HTTP status names, or an error that a client has reported."""
    for fault in _MESSAGES:
        if status in _STATUSES[fault] or re.search(rf"(?i)\b({_MESSAGES[fault]}|{_COMMON_WORDS[fault]})\b", error):
            return fault
    return None


def _is_clients_own(line: str) -> bool:
    is_known = any(re.match(rf"(?i)({message})\b", line) for message in _MESSAGES.values())
    return is_known or _PROVIDERS_ERROR.match(line) is not None


def clients_message(printed: str, has_failed: bool) -> str:
    """The line in which a client reports a fault, in plain output that may hold any talk of limits; or else nothing.

    A script may pass the message on and still exit 0. It must then be the last line.
    """
    lines = last_lines(printed, _LINES_OF_A_TRACE if has_failed else 1, 8192).splitlines()
    lines = [_LEAD.sub("", line, count=1).rstrip() for line in reversed(lines)]
    if has_failed and lines and _BARE_LIMIT.match(lines[0]):
        return lines[0]
    own = list(filter(_is_clients_own, lines))
    # A client may report one failure in several lines, of which only one gives the cause.
    return next((line for line in own if fault_in(0, line)), own[0] if own else "")


def refusal_in(printed: str) -> str:
    """Why a program refused its command line, without the usage text around that; empty if it did not."""
    if found := _REFUSAL.search(printed):
        return found[0]
    if not _USAGE.search(printed):
        return ""
    error = re.search(r"(?im)^.*\berror:.*", printed)
    return error[0] if error else "it printed its usage text, and no reason"
