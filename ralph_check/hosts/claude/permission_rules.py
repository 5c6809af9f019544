"""The client's permission rules: which one a step needs, and whether a given one covers it.

All of this was measured on the real client.
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

EDIT_RULE = "Edit(/**)"
"""The rule for the project's files. Unlike a bare `Edit`, it covers the Write tool too."""

# Quoted text and escapes come first, so that an operator inside them is not taken for one.
_SHELL_PIECE = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\d?>&\d|(&&|\|\||[;|\n])|([<>&`()])""")
_NEEDS_NO_RULE = re.compile(r"(cd|true|echo|head|tail|cat|grep|wc|ls|pwd)( [^$/~]*)?")


class Rule(NamedTuple):
    """A rule, and the settings file that holds it."""

    text: str
    file: Path
    anchor: Path
    """The folder that a leading slash stands for in it."""

    @property
    def tool(self) -> str:
        """The tool that it speaks of."""
        return self.text.partition("(")[0]

    @property
    def pattern(self) -> str | None:
        """What it narrows the tool to; None if it speaks of the whole tool."""
        inner = self.text.partition("(")[2].removesuffix(")")
        return None if inner in ("", "*") else inner


def command_parts(command: str) -> tuple[list[str], bool]:
    """The simple commands in a command line, and whether that is all there is to it: no redirection or subshell."""
    parts, start, is_plain = [], 0, True
    for piece in _SHELL_PIECE.finditer(command):
        is_plain = is_plain and not piece[2]
        if piece[1]:
            parts.append(command[start : piece.start()].strip())
            start = piece.end()
    return list(filter(None, [*parts, command[start:].strip()])), is_plain


def needs_no_rule(part: str) -> bool:
    """Whether a simple command is one of those that only read, which the client runs unasked."""
    return _NEEDS_NO_RULE.fullmatch(part) is not None


def covers_command(rule: Rule, part: str) -> bool:
    """Whether a rule speaks of a simple command."""
    if rule.tool != "Bash":
        return False
    if rule.pattern is None:
        return True
    if rule.pattern.endswith(":*"):
        return f"{part} ".startswith(f"{rule.pattern[:-2]} ")
    pattern = rule.pattern.replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(part, pattern) or (pattern.endswith(" *") and fnmatchcase(part, pattern[:-2]))


def command_rules(command: str, takes_arguments: bool) -> list[str]:
    """The narrowest rules under which a command line runs; none if only a rule for every command would do."""
    parts, is_plain = command_parts(command)
    # In an exact rule a star is a wildcard, and the client then refuses a command that has one of its own.
    if is_plain and ("*" in command or (takes_arguments and len(parts) == 1)):
        return [f"Bash({part}:*)" for part in parts if len(parts) == 1 or not needs_no_rule(part)]
    return [] if "*" in command else [f"Bash({command})"]


def covers_path(rule: Rule, path: Path, root: Path) -> bool:
    """Whether the pattern of a Read or an Edit rule speaks of a file. The session began at `root`."""
    pattern = rule.pattern
    if pattern is None:
        return True
    for prefix, base in (("//", Path("/")), ("~/", Path.home()), ("/", rule.anchor), ("./", root), ("", root)):
        if pattern.startswith(prefix):
            return path.is_relative_to(base) and _matches(str(path.relative_to(base)), pattern.removeprefix(prefix))
    return False


def _matches(path: str, pattern: str) -> bool:
    pieces = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    expression = re.sub(r"\*\*/?|\\?.", lambda found: pieces.get(found[0]) or re.escape(found[0][-1]), pattern)
    return re.fullmatch(f"{expression}(/.*)?", path) is not None


def holds_in_every_folder(rule: Rule) -> bool:
    """Whether a file rule still means the same after a `cd`. A relative pattern follows the working folder."""
    return rule.pattern is None or rule.pattern.startswith(("/", "~/"))


def read_rule(path: Path, with_neighbours: bool = False) -> str:
    """The rule for reading a file outside the project, or with its neighbours all of its folder."""
    literal = re.sub(r"[*?\[\]]", r"\\\g<0>", str(path.parent if with_neighbours else path))
    return f"Read(/{literal}{'/**' if with_neighbours else ''})"


def plugin_server(plugin: str) -> str:
    """The name of a plugin's server, which is also the rule for all of its tools."""
    return f"mcp__plugin_{plugin}_{plugin}"


def covers_tool(rule: Rule, server: str, tool: str) -> bool:
    """Whether a rule speaks of one tool of a server."""
    return rule.text == server or (rule.text.startswith("mcp__") and fnmatchcase(f"{server}__{tool}", rule.text))
