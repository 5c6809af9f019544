"""What a hook needs and did not get: a program, or a service on the network."""

import re
import shutil
from collections.abc import Sequence

from ralph_check.hosts.turns import Stop
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line

_NO_CONNECTION = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|Connection refused|Failed to connect"
    r"|Could not resolve host|Temporary failure in name resolution|fetch failed"
)
_NOT_FOUND = (
    r"([\w.+-]+): (?:command )?not found",
    r"spawn(?:Sync)? ([\w.+-]+) ENOENT",
    r"env: .?([\w.+-]+).?: No such file",
)


def complaints_at(stop: Stop) -> str:
    """What the hooks said that may explain a failure. A gate passes on its tests' output, by any way that it has."""
    streams = (f"{each.stdout if each.exit_code else ''}\n{each.stderr}" for each in stop.exits)
    return "\n".join([stop.fed_back, *streams])[-4000:]


def failed_connection(output: str) -> str:
    """The line of a hook's output that tells of a connection that failed; empty if there is none."""
    return next((line.strip() for line in output.splitlines() if _NO_CONNECTION.search(line)), "")


def needs_a_service(sign: str) -> str:
    """The reason for not judging a hook that tried to reach the network, with the remedy."""
    return (
        f"it needs a service that it cannot reach, since a probe has no network ({one_line(masked(sign), 120)}); "
        "watch its loop through a few turns yourself, or use a hook that needs none"
    )


def missing_program_reason(stop: Stop, sought: Sequence[str], last_sought: Sequence[str], search_path: str) -> str:
    """The reason for not judging a hook that lacks a program, with the remedy; empty if it lacks none.

    A hook may do without a program that it `sought`. So one counts only if the hook speaks of it, or gave up right
    after looking for it, as it did for those `last_sought`.
    """
    said = "\n".join(f"{each.stdout}\n{each.stderr}" for each in stop.exits)[-4000:]
    names = [name for pattern in _NOT_FOUND for name in re.findall(pattern, said)]
    names += [name for name in sought if re.search(rf"(?i)(?<![\w./-]){re.escape(name)}(?![\w/-])", said)]
    for name in (*names, *last_sought):
        # A name with an underscore is more likely a function that the hook forgot to define.
        if re.fullmatch(r"[a-z][a-z0-9.+-]*", name) and not shutil.which(name, path=search_path):
            return f"it needs the program {name}, which is not on PATH; install {name}, and probe again"
    return ""
