"""The steps that a CI configuration makes a change pass."""

import difflib
import re
from collections.abc import Iterable, Iterator

import yaml

from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import CI_WORKFLOWS

_CI_FILES = (*CI_WORKFLOWS, "**/{.gitlab-ci,.travis,.drone,azure-pipelines,bitbucket-pipelines}.y*ml")
_COMMAND_KEYS = ("run", "script", "command", "commands", "bash", "uses")
_MAKES_OPTIONAL = {
    **dict.fromkeys(("continue-on-error", "allow_failure", "continueOnError", "soft_fail"), "true"),
    "if": "false",
    "condition": "false",
    "when": "manual",
}
_CANNOT_FAIL = re.compile(r" ?(\|\| ?(true|:|echo\b.*|exit 0)|; ?(true|exit 0))$| --exit-zero\b")
# What prepares a check, or passes its results on.
_CHECKS_NOTHING = re.compile(
    r"""(?ix)
    ^(\W | \w+=\S*$ | (echo|cd|export|set|source|mkdir|cp|mv|rm|ls|cat|gh|sudo|nvm|corepack|true|exit\ 0)\b)
    | ^(if|then|else|fi|for|do|done)\b | ^git\ (?!diff|status) | --version$
    | ^(npm\ ci|uv\ sync|go\ mod\ download|(\S+\ ){1,3}(install|update|publish|upload|deploy)\b(?!.*&&))
    | ^[\w.-]+/\S*(setup|checkout|cache|toolchain|upload|download|codecov|coveralls|publish|deploy|release)\S*$
    """
)


def is_ci_file(path: str) -> bool:
    """Whether a file says what a CI service runs."""
    return bool(first_match(_CI_FILES, path))


def _runs_on_changes(document: object) -> bool:
    """A workflow that only a release, the clock or a person starts holds no change up."""
    triggers = document.get("on", "push") if isinstance(document, dict) else "push"
    names = [triggers] if isinstance(triggers, str) else triggers
    return any(name in names for name in ("push", "pull_request", "merge_group", "workflow_call"))


def _commands(value: object, key: str) -> Iterator[str]:
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str):
            lines = text.partition("@")[0] if key == "uses" else text.replace("\\\n", " ")
            yield from (" ".join(line.split()) for line in lines.splitlines() if line.strip())


def _steps(node: object, is_required: bool, seen: set[int]) -> Iterator[tuple[str, bool]]:
    # An alias may name a node many times, or from inside itself.
    if not isinstance(node, dict | list) or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, dict):
        values = {key: value.strip("${} ").lower() for key, value in node.items() if isinstance(value, str)}
        is_required = is_required and all(values.get(key) != word for key, word in _MAKES_OPTIONAL.items())
        for command in (command for key in _COMMAND_KEYS for command in _commands(node.get(key), key)):
            yield _CANNOT_FAIL.sub("", command), is_required and not _CANNOT_FAIL.search(command)
    for child in node.values() if isinstance(node, dict) else node:
        yield from _steps(child, is_required, seen)


def _checks(texts: Iterable[str]) -> dict[str, bool]:
    """Each step that checks something, and whether a change must pass it. A file that cannot be read runs none."""
    checks: dict[str, bool] = {}
    for text in texts:
        try:
            document = yaml.load(text, yaml.BaseLoader)
            steps = list(_steps(document, _runs_on_changes(document), set()))
        except (yaml.YAMLError, RecursionError):
            continue
        for command, is_required in steps:
            if not _CHECKS_NOTHING.search(command.removeprefix("./")):
                checks[command] = checks.get(command, False) or is_required
    return checks


def lost_steps(before: Iterable[str], after: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each step that a change no longer has to pass, and whether it is still run. One that was reworded is not lost."""
    old, new = _checks(before), _checks(after)
    newcomers = [command for command, is_required in new.items() if is_required and command not in old]
    for command in (command for command, is_required in old.items() if is_required and not new.get(command)):
        if command in new:
            yield command, True
        elif successors := difflib.get_close_matches(command, newcomers, 1, cutoff=0.4):
            newcomers.remove(successors[0])
        else:
            yield command, False
