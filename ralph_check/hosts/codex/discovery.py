"""Which Stop hooks Codex would run in a project, and which it would skip without a word."""

import os
from pathlib import Path

from ralph_check.hosts.codex.app_server import ListedHooks, ask_for_hooks
from ralph_check.hosts.codex.client_settings import Config, codex_home, folders_by_own
from ralph_check.hosts.codex.hook_files import file_hooks, folder_hooks, hook_from
from ralph_check.hosts.codex.plugins import installed_plugins, plugin_hooks, plugin_template
from ralph_check.hosts.hooks import Discovery, Hook, with_distinct_names
from ralph_check.hosts.live.orders import find_client
from ralph_check.hosts.registration import is_ours
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import RalphError

IN_PROMPT_HOOK = "RALPH_CHECK_IN_CODEX_PROMPT_HOOK"
"""Set while Codex is running the hook behind our commands."""
HOW_TO_TRUST = "start codex here, open /hooks, and review it"

_BY_STATUS = {
    "trusted": "",
    "managed": "",
    "untrusted": f"it is not trusted, so Codex skips it in silence; {HOW_TO_TRUST}",
    "modified": f"it has changed or moved since it was trusted, so Codex skips it in silence; {HOW_TO_TRUST} again",
}
_SWITCHED_OFF = "it is switched off in Codex; switch it on under /hooks"
_UNTRUSTED_FOLDER = "Codex loads no hooks from a folder that is not trusted; start codex here, and trust the folder"


def registered(root: Path, config: Config, warnings: list[str]) -> dict[str, Hook]:
    """The Stop hooks in the user's, the project's and the plugins' files, by their keys. Trust is not looked at."""
    hooks = folder_hooks(codex_home(), Hook("", "user settings", ""), warnings)
    for own, folder in folders_by_own(root).items():
        inactive = "" if config.trusts_folder else _UNTRUSTED_FOLDER
        if not own.is_dir():
            inactive = f"Codex runs the main checkout's hooks only in a worktree with a .codex folder; run mkdir {own}"
        hooks |= folder_hooks(folder, Hook("", "project settings", "", inactive=inactive), warnings)
    for plugin in installed_plugins(config):
        hooks |= plugin_hooks(plugin, [] if plugin.inactive else warnings)
    off = config.fault
    if False in (config.value("features", "hooks"), config.value("features", "codex_hooks")):
        off = "hooks are switched off under [features] in config.toml"
    return {key: hook._replace(inactive=off or hook.inactive) for key, hook in hooks.items()}


def _by_records(key: str, hook: Hook, config: Config, why_not_asked: RalphError) -> Hook:
    """What the user's records show. They can rule trust out, but only Codex can say that a record still holds."""
    record = config.record_of(key)
    if hook.inactive:
        return hook
    if record.get("enabled") is False:
        return hook._replace(inactive=_SWITCHED_OFF)
    if not record.get("trusted_hash"):
        return hook._replace(inactive=_BY_STATUS["untrusted"])
    return hook._replace(doubt=f"it was trusted once, and only Codex can say whether it still is: {why_not_asked}")


def _trust_is_bypassed(listing: ListedHooks) -> bool:
    """Codex is running our prompt hook although it does not trust it, so it was started with the flag for that."""
    ours = [each for each in listing.hooks if each.get("eventName") == "userPromptSubmit" and is_ours(each)]
    is_untrusted = bool(ours) and all(each.get("trustStatus") in ("untrusted", "modified") for each in ours)
    return is_untrusted and IN_PROMPT_HOOK in os.environ


def _only_our_stop_hook_is_trusted(listing: ListedHooks) -> bool:
    trust = {each.get("eventName"): each.get("trustStatus") for each in listing.hooks if is_ours(each)}
    return trust.get("stop") == "trusted" and trust.get("userPromptSubmit") in ("untrusted", "modified")


def _as_listed(entry: JsonObject, known: Hook | None, is_bypassed: bool) -> Hook:
    template = Hook("", f"{entry.get('source')} settings", "", own_folder=known.own_folder if known else None)
    if entry.get("pluginId"):
        path = Path(str(entry.get("sourcePath")))
        # A plugin lies at plugins/cache/MARKET/NAME/VERSION.
        folder = next((each for each in path.parents if each.parents[2:3] == (codex_home() / "plugins/cache",)), None)
        template = plugin_template(str(entry["pluginId"]), folder or path.parent)
    hook = hook_from({**entry, "type": entry.get("handlerType"), "timeout": entry.get("timeoutSec")}, template)
    if known and known.plugin_root == hook.plugin_root and hook.plugin_root:
        # Codex lists the command with the plugin's folder filled in, and some shapes move that folder.
        hook = hook._replace(name=known.name, command=known.command)
    status = "trusted" if is_bypassed else str(entry.get("trustStatus"))
    if entry.get("enabled") is False:
        return hook._replace(inactive=_SWITCHED_OFF)
    if status not in _BY_STATUS:
        return hook._replace(doubt=f"Codex gives its trust as {status!r}, which this release does not know")
    return hook._replace(inactive=hook.inactive or _BY_STATUS[status])


def _by_listing(known: dict[str, Hook], listing: ListedHooks) -> list[Hook]:
    """Codex's word decides. Our own reading only explains what it has left out."""
    entries = {str(each.get("key")): each for each in listing.hooks if each.get("eventName") == "stop"}
    hooks = [_as_listed(entry, known.get(key), _trust_is_bypassed(listing)) for key, entry in entries.items()]
    # Of a plugin that it has loaded, we may have read another version than it did.
    loaded_plugins = {hook.plugin_id for hook in hooks if hook.plugin_id}
    for key, hook in known.items():
        if key not in entries and hook.plugin_id not in loaded_plugins:
            hooks.append(hook._replace(inactive=hook.inactive or "Codex does not load it"))
    return hooks


def project_file_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of one file, by what the user's records say of them."""
    not_asked = RalphError("Codex can be asked only about a project's hooks", "copy this file into a project")
    config, hooks = Config.load(path.parent), file_hooks(path, Hook("", "", ""), warnings)
    return [_by_records(key, hook, config, not_asked) for key, hook in hooks.items()]


def discover(root: Path, client: str | None) -> Discovery:
    """Find the hooks installed for the project at `root`, and ask the client which of them it trusts."""
    config = Config.load(root)
    faults = [config.fault] if config.fault else []
    known, cautions = registered(root, config, faults), []
    try:
        listing = ask_for_hooks(find_client(client, "codex", "Codex"), root, config)
    except RalphError as error:
        hooks = [_by_records(key, hook, config, error) for key, hook in known.items()]
    else:
        hooks = list(known.values()) if config.fault else _by_listing(known, listing)
        # What we have found ourselves needs no second warning in Codex's words.
        news = [each for each in listing.warnings if not any(_file_in(each) in fault for fault in faults)]
        faults += [f"Codex says: {each}" for each in news if each.startswith("failed")]
        cautions = [f"Codex says: {each}" for each in news if not each.startswith("failed")]
        if _only_our_stop_hook_is_trusted(listing):
            cautions.append(f"$ralph will do nothing, since our UserPromptSubmit hook is not trusted; {HOW_TO_TRUST}")
    return Discovery(with_distinct_names(hooks), {}, tuple(dict.fromkeys(faults)), tuple(cautions))


def _file_in(warning: str) -> str:
    """The file that a warning of Codex's names first, or else the warning itself."""
    _, slash, rest = warning.partition(" /")
    return f"/{rest.partition(': ')[0]}" if slash else warning
