"""Telling a verify command that cannot work at all from one that fails because the work is not done yet."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.commands.verify import Verifier
from ralph_check.evidence.story_words import asks_to_make_it_work
from ralph_check.model.results import Verification
from ralph_check.plans.model import Story
from ralph_check.system.errors import RalphError
from ralph_check.system.text import last_lines, one_line
from ralph_check.tree.rules import is_code

_CANNOT_START = (126, 127)
_RECIPE_CANNOT_START = re.compile(r"\] Error 12[67]\b")
_NOT_STARTED = re.compile(r"(?m)([^\s:]+): ((command )?not found|No such file or directory|Permission denied)$")
_INSTALLED = re.compile(r"^/|node_modules/|venv/|vendor/")
# What launchers and test runners say before they have run anything. A group is what they lack.
_DID_NOT_BEGIN = re.compile(
    r"""(?mx)
    ^\S*python[\d.]*:\ (?:No\ module\ named\ ([\w.]+) | can't\ open\ file\ '([^']+)')
    | ^\S*sh:\ 0:\ cannot\ open\ ([^\s:]+) | ^\S*sh:\ (?:\d+:\ Syntax\ error | -c:\ line\ \d+:\ syntax\ error)
    | ^ImportError\ while\ loading\ conftest(?s:.*No\ module\ named\ '([\w.]+))?
    | ^error:\ Failed\ to\ spawn:\ `(\S+)`
    | Missing\ script: | ERR_PNPM_NO_SCRIPT | Error:\ no\ test\ specified
    | error:\ (?:unrecognized\ arguments | unknown\ option | unexpected\ argument) | flag\ provided\ but\ not\ defined
    | Unknown\ option | Unrecognized\ option | :\ bad\ option:
    """
)
# A project that has no code yet lacks these as a matter of course.
_NO_PROJECT = re.compile(
    r"ENOENT.*package\.json|ERR_PNPM_NO_(IMPORTER_)?MANIFEST|could not find `Cargo\.toml`|go\.mod file not found"
    r"|does not contain main module|ERROR: file or directory not found|No rule to make target|: cd: can't cd to"
)


class UnworkableError(RalphError):
    """A verify command cannot work, whatever an agent builds."""


def _has_code(root: Path) -> bool:
    for _, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if any(map(is_code, files)):
            return True
    return False


class _Obstacle(NamedTuple):
    """What keeps a command from running any test: its `name`, if it has one, and the `words` that say so."""

    name: str
    words: str


def _obstacle_in(found: re.Match[str], name: str = "") -> _Obstacle:
    """The words are the lines in which the match begins and ends."""
    start = found.string.rfind("\n", 0, found.start()) + 1
    lines = (found.string[start : found.end()] + found.string[found.end() :].partition("\n")[0]).splitlines()
    return _Obstacle(os.path.basename(name), " ".join(dict.fromkeys([lines[0], lines[-1]])))


def _obstacle(result: Verification, verifier: Verifier) -> _Obstacle | None:
    output = result.output
    if result.timed_out:
        # One that a launch had less time for may yet finish.
        return _Obstacle("", last_lines(output, 4)) if 0 < verifier.timeout <= result.seconds else None
    if found := _NO_PROJECT.search(output):
        return _obstacle_in(found) if _has_code(verifier.root) else None
    if result.exit_code not in _CANNOT_START and not _RECIPE_CANNOT_START.search(output):
        found = _DID_NOT_BEGIN.search(output)
        return _obstacle_in(found, "".join(found.groups(""))) if found else None
    missing = list(_NOT_STARTED.finditer(output))
    if not missing:
        return _Obstacle("", last_lines(output, 4))
    name = missing[-1][1]
    # A script of acceptance tests may call the very program that is to be built.
    is_to_be_built = "/" in name and name not in result.command and not _INSTALLED.search(name)
    return None if is_to_be_built else _obstacle_in(missing[-1], name)


def unworkable(result: Verification, verifier: Verifier, work: Sequence[Story]) -> UnworkableError | None:
    """The error for a command that cannot work, unless some of the open `work` is to mend that."""
    obstacle = None if result.passed or result.report else _obstacle(result, verifier)
    if obstacle is None or asks_to_make_it_work(work, obstacle.name):
        return None
    remedy = 'fix the command; or, if that is part of the work, add a story such as "Set up the test command"'
    if result.timed_out:
        remedy = "raise verify_timeout, or keep the command from waiting for input or for changes"
    saying = f", saying: {one_line(obstacle.words, 500)}" if obstacle.words else ""
    return UnworkableError(f"the verify command {result.command} cannot work: it {result.result}{saying}", remedy)
