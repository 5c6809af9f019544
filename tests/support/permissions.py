"""Settings, and the steps that the client refuses under them. Both our review and the real client are held to these."""

import os
from pathlib import Path

from ralph_check.hosts.steps import AgentStep, StepKind
from tests.support.commands import commit_all, git, write

LOCAL = ".claude/settings.local.json"
STEPS = {
    "create": AgentStep(StepKind.CREATE, "new/file.txt"),
    "edit": AgentStep(StepKind.EDIT, "old.txt"),
    "check": AgentStep(StepKind.RUN, "ralph-check check", "-v"),
    "compound": AgentStep(StepKind.RUN, "npm test && make lint"),
}
_ALL, _COMMANDS = set(STEPS), {"check", "compound"}
_ENOUGH = {"allow": ["Edit(/**)", "Bash(ralph-check check:*)", "Bash(npm test)", "Bash(make *)"]}
_BYPASS = {"defaultMode": "bypassPermissions"}

# The permissions of each scope, what else is so, and the steps that are refused.
CASES = {
    "no rules": ({}, "", _ALL),
    "local rules": ({"local": _ENOUGH}, "", set()),
    "local rules in git": ({"local": _ENOUGH}, "tracked", _ALL),
    "local rules in git, trusted": ({"local": _ENOUGH}, "tracked trusted", set()),
    "project rules": ({"project": _ENOUGH}, "", _ALL),
    "project rules, trusted": ({"project": _ENOUGH}, "trusted", set()),
    "exact and bare rules": (
        {"user": {"allow": ["Edit", "Bash(ralph-check check)", "Bash(npm test)"]}},
        "",
        _ALL - {"edit"},
    ),
    "an ask rule": ({"local": _ENOUGH, "project": {"ask": ["Bash(make:*)"]}}, "", {"compound"}),
    "a deny rule": ({"local": _ENOUGH, "user": {"deny": ["Write"]}}, "", {"create"}),
    "accepting edits": ({"local": {"defaultMode": "acceptEdits"}}, "", _COMMANDS),
    "bypass in the project": ({"local": _BYPASS}, "trusted", _ALL),
    "bypass of the user's": ({"user": _BYPASS}, "", set()),
}


def set_up(name):
    """Make a case's project. Returns the keys of the steps that are refused in it."""
    scopes, facts, refused = CASES[name]
    config = Path(os.environ["CLAUDE_CONFIG_DIR"])
    commit_all()
    paths = {"user": config / "settings.json", "project": ".claude/settings.json", "local": LOCAL}
    for scope, permissions in scopes.items():
        write(paths[scope], {"permissions": permissions})
    if "tracked" in facts:
        git("add", "-f", LOCAL)
        commit_all()
    if "trusted" in facts:
        write(config / ".claude.json", {"projects": {os.getcwd(): {"hasTrustDialogAccepted": True}}})
    return refused
