"""Setting the real client up to take a prompt's steps under a project's own rules, and reading what it refused."""

import json
from collections.abc import Iterator
from pathlib import Path

from ralph_check.hosts.claude.client_settings import ClientSettings, SettingsFile, settings_path
from ralph_check.hosts.claude.permission_rules import plugin_server
from ralph_check.hosts.claude.trust import SEEN_TRACKED, TRUSTED, FolderTrust, folder_key
from ralph_check.hosts.live.live_client import StepsScript
from ralph_check.hosts.steps import AgentStep, Denial, StepKind
from ralph_check.system.documents import JsonObject, mapping
from ralph_check.system.errors import RalphError
from ralph_check.system.text import last_lines, one_line

_TEXT = "rehearsal\n"
# The client judges a command before it starts its shell, so one that does nothing loses no answer.
_IDLE_SHELL = b"#!/bin/sh\nexit 0\n"
_TOOL_IS_WITHHELD = "No such tool available"


def _as_staged(rule: object, script: StepsScript) -> object:
    """A rule that names a real folder, for where the rehearsal shows that folder."""
    if not isinstance(rule, str) or not rule.startswith(("Read(", "Edit(", "Write(")):
        return rule
    rule = rule.replace("(~/", f"(/{script.real.home}/", 1)
    return rule.replace(f"(/{script.real.project}/", f"(/{script.scratch.places.project}/", 1)


def _rules_of(files: list[SettingsFile], script: StepsScript) -> JsonObject:
    """Some files' permissions as one file's. Nothing else is kept: it could start a hook, or reach a real model."""
    merged: JsonObject = {}
    for file in files:
        for key, value in mapping(file.values.get("permissions")).items():
            is_list = isinstance(value, list) and isinstance(merged.get(key, []), list)
            merged[key] = [*merged.get(key, []), *(_as_staged(each, script) for each in value)] if is_list else value
    return {"permissions": merged}


def stage_settings(script: StepsScript, hooks: JsonObject) -> JsonObject:
    """Write each scope's rules where the client will look. Returns what stands in for the managed settings."""
    settings, places, view = ClientSettings.load(script.real.project), script.scratch.places, script.view
    scopes = {scope: _rules_of(settings.in_force(scope), script) for scope in ("user", "project", "local", "managed")}
    scopes["local"]["permissions"].setdefault("allow", []).extend(_as_staged(each, script) for each in script.granted)
    if settings.managed_flag("allowManagedPermissionRulesOnly"):
        for scope in ("user", "project", "local"):
            for kind in ("allow", "deny", "ask"):
                scopes[scope]["permissions"].pop(kind, None)
    for file in settings.files:
        if file.scope == "local" and view.stand_in(file.path):
            view.write(file.path, b"{}")
    for scope in ("project", "local"):
        view.write(settings_path(scope, places.project), json.dumps(scopes[scope]).encode())
    view.remove(places.project / ".mcp.json")
    (places.config / "settings.json").write_text(json.dumps(scopes["user"] | {"hooks": hooks}))
    trust = FolderTrust(script.real.project)
    known = {
        TRUSTED: trust.is_trusted,
        SEEN_TRACKED: trust.takes_for_shared(settings_path("local", script.real.project)),
    }
    folders = {places.project, *places.project.parents, folder_key(script.real.project)}
    (places.config / ".claude.json").write_text(json.dumps({"projects": {str(each): known for each in folders}}))
    return scopes["managed"]


def _tool_calls(step: AgentStep, script: StepsScript) -> Iterator[tuple[str, JsonObject]]:
    file = str(script.scratch.places.project / step.target)
    match step.kind:
        case StepKind.CREATE:
            yield "Write", {"file_path": file, "content": _TEXT}
        case StepKind.EDIT:
            script.view.write(Path(file), _TEXT.encode())
            # The client refuses to edit a file that has not been read, whatever the rules say.
            yield "Read", {"file_path": file}
            yield "Edit", {"file_path": file, "old_string": _TEXT, "new_string": _TEXT * 2}
        case StepKind.READ:
            yield "Read", {"file_path": step.target}
        case StepKind.RUN:
            yield "Bash", {"command": step.command_line}
        case StepKind.PLUGIN_TOOL:
            # Without arguments, a call that is let through changes nothing.
            yield f"{plugin_server(step.plugin)}__{step.target}", {}
        case StepKind.PLUGIN_FILE:
            yield "Read", {"file_path": str(script.plugins[step.plugin] / step.target)}


def _call_id(step_number: int, call_number: int) -> str:
    return f"toolu_step{step_number}_{call_number}"


def orders(script: StepsScript, program: Path, hooks: JsonObject) -> JsonObject:
    """Stage the settings, and say what `step_player` is to run and to call."""
    managed = stage_settings(script, hooks)
    command = [str(program), "-p", "--output-format", "json", "--settings", json.dumps(managed)]
    command += [word for folder in script.plugins.values() for word in ("--plugin-dir", str(folder))]
    if script.session_mode:
        command += ["--permission-mode", script.session_mode]
    calls = [
        {"type": "tool_use", "id": _call_id(step_number, call_number), "name": name, "input": given}
        for step_number, step in enumerate(script.steps)
        for call_number, (name, given) in enumerate(_tool_calls(step, script))
    ]
    shell = script.scratch.folder / "idle-bash"
    script.view.write(shell, _IDLE_SHELL, 0o755)
    # The client lets root skip permissions only in a sandbox, which this is.
    env = {"CLAUDE_CODE_SHELL": str(shell), "IS_SANDBOX": "1"}
    project = str(script.scratch.places.project)
    return {"command": command, "calls": calls, "env": env, "project": project, "timeout": script.timeout}


def denials(script: StepsScript, output: str) -> list[Denial]:
    """The steps that were refused, from what `step_player` printed. Raises RalphError unless it came to all."""
    seen = json.loads(output)
    if _call_id(len(script.steps) - 1, 0) not in seen["results"] or not seen["report"].startswith("{"):
        said = last_lines(seen["complaint"], 3, 300)
        raise RalphError(f"the client did not take every step ({said})", "fix that, or name another with --client")
    refused = {each["tool_use_id"] for each in json.loads(seen["report"]).get("permission_denials", ())}
    found = []
    for number, step in enumerate(script.steps):
        for call in (_call_id(number, 0), _call_id(number, 1)):
            result = seen["results"].get(call, {})
            said = str(result.get("content", ""))
            # Only a plugin's tool is meant to fail, for want of arguments.
            has_failed = result.get("is_error") and (step.kind is not StepKind.PLUGIN_TOOL or _TOOL_IS_WITHHELD in said)
            if call in refused or has_failed:
                found.append(Denial(step, one_line(said.replace(str(script.scratch.places.project), "."), 200)))
                break
    return found
