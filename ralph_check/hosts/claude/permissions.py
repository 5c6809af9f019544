"""Whether the client's settings let a loop take its steps without one approval prompt."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude import permission_rules
from ralph_check.hosts.claude.client_settings import ClientSettings, SettingsFile, settings_path
from ralph_check.hosts.claude.permission_rules import Rule
from ralph_check.hosts.claude.plugins import enabled_plugin
from ralph_check.hosts.claude.trust import FolderTrust
from ralph_check.hosts.steps import AgentStep, Permissions, StepKind
from ralph_check.system.documents import mapping, sequence

_BYPASS = "bypassPermissions"
# A repository must not be able to choose these for whoever clones it.
_PERSONAL_MODES = (_BYPASS, "auto")
_FILE_TOOLS = {StepKind.CREATE: "Write", StepKind.EDIT: "Edit"}
_TRUST_REMEDY = "start claude here once, and accept its trust dialog"


def _permissions(file: SettingsFile) -> dict[str, Any]:
    return mapping(file.values.get("permissions"))


class _Review:
    def __init__(self, root: Path, session_mode: str) -> None:
        self.root, self.settings, self.trust = root, ClientSettings.load(root), FolderTrust(root)
        self.files = self.settings.in_force()
        self.obstacles: list[str] = []
        self.ignored: list[str] = []
        self.is_managed_only = self.settings.managed_flag("allowManagedPermissionRulesOnly")
        self.mode = session_mode or self._default_mode()
        counting = [file for file in self.files if file.scope == "managed" or not self.is_managed_only]
        self.withheld = {kind: self._rules(counting, kind) for kind in ("deny", "ask")}
        self.honoured = [file for file in counting if self.trust.honours(file)]
        self.allowed = self._rules(self.honoured, "allow")
        self.ignored += [
            f"the client ignores the allow rules in {file.path} until you {_TRUST_REMEDY}"
            for file in counting
            if file not in self.honoured and _permissions(file).get("allow")
        ]

    def _rules(self, files: Sequence[SettingsFile], kind: str) -> list[Rule]:
        return [
            Rule(text, file.path, self.root if file.scope in ("project", "local") else file.path.parent)
            for file in files
            for text in sequence(_permissions(file).get(kind))
            if isinstance(text, str)
        ]

    def _default_mode(self) -> str:
        file = next((file for file in reversed(self.files) if _permissions(file).get("defaultMode")), None)
        if file is None:
            return "default"
        mode = str(_permissions(file)["defaultMode"])
        if mode in _PERSONAL_MODES and file.scope in ("project", "local"):
            self.ignored.append(f"the client ignores defaultMode {mode} in {file.path}")
            return "default"
        if mode == _BYPASS and any(_permissions(each).get("disableBypassPermissionsMode") for each in self.files):
            self.ignored.append(f"disableBypassPermissionsMode overrules defaultMode in {file.path}")
            return "default"
        if mode == "plan":
            self.obstacles.append(f"plan mode refuses every edit; take defaultMode out of {file.path}")
        return mode

    def _file_of(self, step: AgentStep) -> Path | None:
        if step.kind is StepKind.PLUGIN_FILE:
            plugin = enabled_plugin(self.settings, self.root, step.plugin)
            return plugin.root / step.target if plugin else None
        return Path(step.target) if step.kind is StepKind.READ else self.root / step.target

    def _speaks_of(self, rule: Rule, step: AgentStep) -> bool:
        if step.kind is StepKind.RUN:
            parts = [step.command_line, *permission_rules.command_parts(step.command_line)[0]]
            return any(permission_rules.covers_command(rule, part) for part in parts)
        if step.kind is StepKind.PLUGIN_TOOL:
            return permission_rules.covers_tool(rule, permission_rules.plugin_server(step.plugin), step.target)
        if rule.pattern is None:
            return rule.tool == _FILE_TOOLS.get(step.kind, "Read")
        file, tool = self._file_of(step), "Edit" if step.kind in _FILE_TOOLS else "Read"
        return file is not None and rule.tool == tool and permission_rules.covers_path(rule, file, self.root)

    def _may_run(self, step: AgentStep) -> bool:
        parts, is_plain = permission_rules.command_parts(step.target)
        if is_plain and parts == [step.target]:
            parts = [step.command_line]
        elif any(rule.text in ("Bash", "Bash(*)", f"Bash({step.target})") for rule in self.allowed):
            return "*" not in step.target or any(rule.text in ("Bash", "Bash(*)") for rule in self.allowed)
        return is_plain and all(
            permission_rules.needs_no_rule(part)
            or any(permission_rules.covers_command(rule, part) for rule in self.allowed)
            for part in parts
        )

    def _is_in_reach(self, file: Path) -> bool:
        """Whether a file lies in a folder that the agent may read unasked."""
        added = [each for file in self.honoured for each in sequence(_permissions(file).get("additionalDirectories"))]
        folders = [self.root, *((self.root / Path(str(each)).expanduser()).resolve() for each in added)]
        return any(map(file.is_relative_to, folders))

    def _needed_rules(self, step: AgentStep) -> list[str]:
        """The rules that a step lacks."""
        if step.kind is StepKind.RUN:
            if self._may_run(step):
                return []
            needed = permission_rules.command_rules(step.target, bool(step.arguments))
            if not needed:
                self.obstacles.append(
                    f"only a rule that allows every command would allow {step.target}; put it in a script, and run that"
                )
            return needed
        speaking = [rule for rule in self.allowed if self._speaks_of(rule, step)]
        if step.kind is StepKind.PLUGIN_TOOL:
            return [] if speaking else [permission_rules.plugin_server(step.plugin)]
        if any(map(permission_rules.holds_in_every_folder, speaking)):
            return []
        if step.kind in _FILE_TOOLS:
            return [] if self.mode == "acceptEdits" else [permission_rules.EDIT_RULE]
        file = self._file_of(step)
        if file is None or self._is_in_reach(file):
            return []
        return [permission_rules.read_rule(file, with_neighbours=step.kind is StepKind.PLUGIN_FILE)]

    def _withholding(self, step: AgentStep) -> Iterator[str]:
        for kind, listed in self.withheld.items():
            for rule in listed:
                if self._speaks_of(rule, step):
                    yield f"no allow rule outweighs {rule.text} under {kind} in {rule.file}; take it out, or narrow it"

    def _why_granting_fails(self) -> Iterator[str]:
        local = settings_path("local", self.root)
        if self.is_managed_only:
            yield "the managed settings set allowManagedPermissionRulesOnly, so only an administrator can add rules"
        elif not self.trust.is_trusted and self.trust.takes_for_shared(local):
            yield f"{local} is or was in git, so the client takes no allow rule from it; {_TRUST_REMEDY}"

    def of(self, steps: Sequence[AgentStep]) -> Permissions:
        missing: list[str] = []
        for step in steps:
            self.obstacles += self._withholding(step)
            if step.plugin and not enabled_plugin(self.settings, self.root, step.plugin):
                self.obstacles.append(f"the plugin {step.plugin} is not enabled here; install it, and check again")
            if self.mode != _BYPASS:
                needed = self._needed_rules(step)
                missing += needed
                # One rule may serve several steps.
                self.allowed += [Rule(text, self.root, self.root) for text in needed]
        if missing:
            self.obstacles += self._why_granting_fails()
        return Permissions(missing, list(dict.fromkeys(self.obstacles)), self.ignored if missing else ())


def review_permissions(root: Path, steps: Sequence[AgentStep], session_mode: str = "") -> Permissions:
    """What these steps lack. `session_mode` is the permission mode of the session that will take them, if known."""
    review = _Review(root, session_mode)
    if session_mode == "plan":
        review.obstacles.append("plan mode refuses every edit; leave it before the loop begins")
    return review.of(steps)
