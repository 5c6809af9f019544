"""Skills, commands and agents, and the Stop hooks in their front matter."""

import os
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.claude.front_matter import FrontMatter, read_front_matter
from ralph_check.hosts.claude.handlers import breaks_a_gate, hooks_in
from ralph_check.hosts.claude.plugins import Plugin, declared_by, plugin_hooks
from ralph_check.hosts.definition_files import SKILL_FILE, markdown_files, skill_files
from ralph_check.hosts.hooks import Hook

_MAX_SKILL_BYTES = 1_000_000


class Definition(NamedTuple):
    """A `skill`, a `command` or an `agent`. `inactive` says why the session does not have it, if it does not."""

    kind: str
    name: str
    path: Path
    front: FrontMatter
    own_folder: Path | None = None
    plugin: Plugin | None = None
    inactive: str = ""
    condition: str = ""
    """What it takes for a session to have it, or to be this agent."""


def read_definition(kind: str, path: Path, own_folder: Path | None, plugin: Plugin | None = None) -> Definition:
    """One file, under the name by which a session calls it."""
    front = read_front_matter(path)
    name = path.parent.name if kind == "skill" else path.stem
    if kind == "agent":
        name = str(front.values.get("name") or name)
    elif kind == "command" and own_folder and path.is_relative_to(own_folder / "commands"):
        name = ":".join(path.relative_to(own_folder / "commands").with_suffix("").parts)
    if plugin:
        name = f"{plugin.name}:{name}"
    return Definition(kind, name, path, front, own_folder, plugin, plugin.inactive if plugin else "")


def definitions_in(folder: Path, plugin: Plugin | None = None) -> list[Definition]:
    """What a `.claude` folder or a plugin holds in its `skills`, `commands` and `agents`."""
    files = {
        "skill": skill_files(folder / "skills"),
        "command": markdown_files(folder / "commands"),
        "agent": markdown_files(folder / "agents"),
    }
    return [read_definition(kind, path, folder, plugin) for kind, paths in files.items() for path in paths]


def plugin_definitions(plugin: Plugin) -> list[Definition]:
    """A plugin's definitions, with the skills in the further folders that it declares."""
    found = {each.path: each for each in definitions_in(plugin.root, plugin)}
    declared = [each for each in declared_by(plugin, "skills", []) if isinstance(each, str)]
    # A plugin in the user's skills folder has been read as a skill already.
    if not declared and not os.path.isdir(plugin.root / "skills") and not plugin.id.endswith("@skills-dir"):
        declared = ["."]
    for relative in declared:
        folder = Path(os.path.normpath(plugin.root / relative))
        if not folder.is_relative_to(plugin.root):
            continue
        if os.path.isfile(folder / SKILL_FILE):
            found[folder / SKILL_FILE] = read_definition("skill", folder / SKILL_FILE, plugin.root, plugin)
        elif relative != ".":
            found |= {path: read_definition("skill", path, plugin.root, plugin) for path in skill_files(folder)}
    return list(found.values())


def _why_ignored(definition: Definition) -> str:
    values, kind = definition.front.values, definition.kind
    if definition.plugin and kind != "skill":
        return f"the client ignores the hooks of a plugin's {kind}; move them to a skill or to hooks/hooks.json"
    if kind == "agent" and not (values.get("description") and values.get("name")):
        return "the client does not load an agent that lacks a name or a description"
    if kind != "agent" and values.get("context") == "fork":
        return f"a {kind} with context: fork runs in a subagent, so the session gets none of its hooks"
    if kind == "skill" and os.path.getsize(definition.path) > _MAX_SKILL_BYTES:
        return f"the client does not load a {SKILL_FILE} that is larger than 1 MB"
    if breaks_a_gate(values.get("hooks")):
        return "the client drops all of a file's hooks when a PreToolUse or PermissionRequest hook in it is malformed"
    return ""


def _with_placeholders_checked(hook: Hook) -> Hook:
    for name in ("CLAUDE_PLUGIN_DATA", *([] if hook.plugin_root else ["CLAUDE_PLUGIN_ROOT"])):
        if f"${{{name}}}" in hook.command_line and not hook.inactive:
            return hook._replace(inactive=f"the client does not start it, since it has no ${{{name}}} for such a hook")
    return hook


def definition_hooks(definition: Definition, warnings: list[str]) -> list[Hook]:
    """The Stop hooks of a definition. Whether the session is a given agent is for the caller to have said."""
    kind, name, path, plugin = definition.kind, definition.name, definition.path, definition.plugin
    if definition.front.fault and not definition.inactive:
        warnings.append(f"the Stop hook in {path} does not load: {definition.front.fault}")
    if "hooks" not in definition.front.values:
        return []
    conditions = [] if kind == "agent" else [f"once the {kind} {name} has been invoked"]
    # A skill that is in no plugin gets its own folder as CLAUDE_PLUGIN_ROOT.
    skill_folder = path.parent if kind == "skill" else None
    template = Hook(
        f"{kind} {name}",
        f"{kind} {path}",
        "",
        plugin_root=plugin.root if plugin else skill_folder,
        plugin_id=plugin.id if plugin else "",
        inactive=_why_ignored(definition) or definition.inactive,
        condition=", and ".join(filter(None, [*conditions, definition.condition, plugin.condition if plugin else ""])),
        own_folder=definition.own_folder,
        declared_in=str(path),
    )
    hooks = hooks_in(definition.front.values["hooks"], template, honours_once=kind != "agent")
    return [_with_placeholders_checked(hook) for hook in hooks]


def all_plugin_hooks(plugin: Plugin, warnings: list[str]) -> list[Hook]:
    """A plugin's own Stop hooks, and those of its definitions."""
    defined = [hook for each in plugin_definitions(plugin) for hook in definition_hooks(each, warnings)]
    return plugin_hooks(plugin, warnings) + defined
