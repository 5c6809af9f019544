"""Which AfterAgent hooks Gemini would run in a project, and which it would skip."""

import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.hosts.gemini.client_settings import (
    SettingsFile,
    config_folder,
    hooks_in,
    read_object,
    settings_files,
    value_in,
)
from ralph_check.hosts.hooks import Discovery, Hook, named_for_plugin, with_distinct_names
from ralph_check.system.documents import mapping, sequence

MANIFEST = "gemini-extension.json"
NO_HOOK_ENDINGS = (
    "Gemini fires no hook after an empty reply, a reply that holds only thinking, or an API error, so a loop can end "
    "there and leave its state file behind; ralph-check status shows when that has happened, and "
    "ralph-check run --agent gemini carries on after all three"
)

_UNTRUSTED = (
    "Gemini skips a project's hooks in a folder that is not trusted, even under --skip-trust; "
    "start gemini here and trust the folder, or set GEMINI_CLI_TRUST_WORKSPACE=true"
)
_DISTRUSTED = (
    "this folder is marked as not trusted, so Gemini runs no hook of any settings file; "
    "start gemini here, and trust the folder under /permissions"
)
_ONLY_AT_THE_ROOT = "Gemini skips the project's hooks when it is started in a subfolder, so start it in {}"


def folder_trust(root: Path, files: list[SettingsFile]) -> bool | None:
    """Whether the user trusts a folder; None if they have not said."""
    by_variable = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if os.environ.get("GEMINI_RESTRICTED_MODE") == "true" or by_variable == "false":
        return False
    own_files = [file for file in files if file.scope != "project"]
    if by_variable == "true" or value_in(own_files, "security", "folderTrust", "enabled") is False:
        return True
    path = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or config_folder() / "trustedFolders.json"
    rules = read_object(Path(path))[0]
    for folder in sorted(rules, key=len, reverse=True):
        covered = os.path.dirname(folder) if rules[folder] == "TRUST_PARENT" else folder
        if "\0" not in folder and root.is_relative_to(os.path.realpath(covered)):
            return rules[folder] in ("TRUST_FOLDER", "TRUST_PARENT")
    return None


def extension_hooks(folder: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of the extension in a folder, under the names that their handlers give them."""
    name = str(read_object(folder / MANIFEST)[0].get("name") or folder.name)
    template = Hook("", f"extension {folder}", "", plugin_root=folder, plugin_id=name, own_folder=folder)
    document, fault = read_object(path := folder / "hooks/hooks.json", comments_allowed=False)
    if fault:
        warnings.append(f"Gemini loads no hooks from {path}: {fault}")
        template = template._replace(inactive=warnings[-1])
    misplaced = template._replace(inactive=f'{path} lacks the outer "hooks" key')
    return hooks_in(document.get("hooks"), template) + hooks_in(document, misplaced)


def _is_enabled(overrides: object, root: Path) -> bool:
    """The last rule that covers the folder decides. `!` disables, and a closing `*` takes in the folders below."""
    is_enabled = True
    for rule in map(str, sequence(mapping(overrides).get("overrides"))):
        folder = rule.removeprefix("!")
        if root == Path(folder) or (folder.endswith("*") and root.is_relative_to(folder.removesuffix("*"))):
            is_enabled = not rule.startswith("!")
    return is_enabled


def _extensions(root: Path, warnings: list[str]) -> Iterator[list[Hook]]:
    home = config_folder() / "extensions"
    enablement = read_object(home / "extension-enablement.json")[0]
    for folder in sorted(each for each in home.glob("*") if each.is_dir()):
        installed = read_object(folder / ".gemini-extension-install.json")[0]
        if installed.get("type") == "link":
            folder = Path(str(installed.get("source")))
        manifest, off = read_object(folder / MANIFEST, comments_allowed=False)[0], ""
        if not manifest.get("name") or not manifest.get("version"):
            off = f"Gemini does not load an extension unless its {MANIFEST} gives a name and a version"
        elif not _is_enabled(enablement.get(str(manifest["name"])), root):
            off = "the extension is disabled"
        yield [
            each._replace(inactive=off or each.inactive) for each in extension_hooks(folder, [] if off else warnings)
        ]


def settings_hooks(file: SettingsFile, is_trusted: bool | None) -> list[Hook]:
    """The hooks of one settings file, in a folder that the user trusts or not."""
    off = ""
    if file.skipped:
        off = file.skipped
    elif is_trusted is False:
        off = _DISTRUSTED
    elif not is_trusted and file.scope == "project":
        off = _UNTRUSTED
    folder = None if file.scope == "managed" else file.path.parent
    return hooks_in(file.values.get("hooks"), Hook("", f"{file.scope} settings", "", inactive=off, own_folder=folder))


class _Switches:
    """What the settings in force say of each hook. It is asked about them in the order in which they are loaded."""

    def __init__(self, files: list[SettingsFile], fault: str) -> None:
        is_off = value_in(files, "hooksConfig", "enabled") is False
        self._all_off = fault or ("hooksConfig.enabled is false in Gemini's settings" if is_off else "")
        self._disabled = [name for file in files for name in sequence(value_in([file], "hooksConfig", "disabled"))]
        self._first: dict[tuple[object, ...], Hook] = {}

    def applied_to(self, hook: Hook) -> Hook:
        if off := self._all_off or hook.inactive:
            return hook._replace(inactive=off)
        if (hook.name or hook.command) in self._disabled:
            return hook._replace(inactive="it is listed under hooksConfig.disabled in Gemini's settings")
        first = self._first.setdefault((hook.name, hook.command, hook.plugin_id), hook)
        if first is hook:
            return hook
        return hook._replace(inactive=f"a duplicate: the same command runs once, from {first.source}")


def file_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of one file, as the settings of a project that is trusted."""
    file = SettingsFile("project", path, *read_object(path))
    fault = file.fault and f"Gemini will not start, since it cannot read {path}: {file.fault}"
    if fault:
        warnings.append(fault)
    switches = _Switches([file], fault)
    return [switches.applied_to(hook).with_a_name() for hook in settings_hooks(file, is_trusted=True)]


def discover(root: Path) -> Discovery:
    """Find the hooks installed for the project at `root`."""
    files = settings_files(root)
    is_trusted = folder_trust(root, files)
    warnings = [
        f"Gemini will not start, since it cannot read {file.path}: {file.fault}" for file in files if file.fault
    ]
    switches = _Switches([file for file in files if is_trusted or file.scope != "project"], next(iter(warnings), ""))
    hooks = [switches.applied_to(hook).with_a_name() for file in files for hook in settings_hooks(file, is_trusted)]
    cautions = [NO_HOOK_ENDINGS]
    if any(hook.source == "project settings" and not hook.inactive for hook in hooks):
        cautions.append(_ONLY_AT_THE_ROOT.format(root))
    for extension in _extensions(root, warnings):
        hooks += named_for_plugin(list(map(switches.applied_to, extension)))
    return Discovery(with_distinct_names(hooks), {}, tuple(warnings), tuple(cautions))
