"""Asking Codex which hooks it would run. Its trust rests on a hash that it does not document, so only it can say.

It is asked in a throw-away home that holds no login, no model and no server, so that it changes nothing of the user's.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.codex.client_settings import Config, codex_home
from ralph_check.hosts.codex.plugins import installed_plugins
from ralph_check.hosts.stop_event import records_backwards
from ralph_check.sandbox.confinement import inherited_environment
from ralph_check.system.documents import JsonObject, mapping, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.system.text import last_lines, one_line

_SECONDS = 30
_ANSWER_ID = 2
_TABLES = ("hooks", "projects", "plugins", "features", "project_root_markers")
# It would fetch its list of plugins as it starts. Nothing listens at this address.
_NO_NETWORK = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy"), "http://127.0.0.1:9")


class ListedHooks(NamedTuple):
    """Codex's answer: a record for each hook that it has loaded, of whatever event, and its complaints."""

    hooks: list[JsonObject]
    warnings: list[str]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _furnish(home: Path, config: Config) -> None:
    """Copy what bears on hooks. Trust in a hook of the home folder is kept under its file's path, so that moves too."""
    real, tables = codex_home(), {name: config.user[name] for name in _TABLES if name in config.user}
    text = "".join(f"{name} = {_toml(value)}\n" for name, value in tables.items())
    for file in ("hooks.json", "config.toml"):
        text = text.replace(_toml(f"{real / file}:")[:-1], _toml(f"{home / file}:")[:-1])
    home.mkdir()
    (home / "config.toml").write_text(f"{text}analytics = {{enabled = false}}\n", encoding="utf-8")
    if (real / "hooks.json").is_file():
        shutil.copyfile(real / "hooks.json", home / "hooks.json")
    # Trust in a plugin's hook covers the plugin's files, so the whole of it is copied.
    for plugin in installed_plugins(config):
        if plugin.plugin_root and not plugin.inactive:
            versions = plugin.plugin_root.parent
            shutil.copytree(versions, home / versions.relative_to(real), symlinks=True)


def _answer_in(output: bytes) -> JsonObject | None:
    return next((each for each in records_backwards(output) if each.get("id") == _ANSWER_ID), None)


def _exchange(program: Path, root: Path, home: Path) -> JsonObject:
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "ralph-check", "version": "1"}}},
        {"method": "initialized"},
        {"id": _ANSWER_ID, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    ]
    heard = bytearray()
    # The server leaves, unanswered, as soon as its input ends. So its input is a pipe that it holds open itself.
    os.mkfifo(pipe := home / "requests")
    done = run_process(
        [*shell('exec 3<>"$1"; cat >&3; exec "$0" app-server <&3'), str(program), str(pipe)],
        home,
        _SECONDS,
        env={**inherited_environment(), **_NO_NETWORK, "HOME": str(home.parent), "CODEX_HOME": str(home)},
        stdin="".join(json.dumps(request) + "\n" for request in requests),
        on_stdout=heard.extend,
        stop_when=lambda: _answer_in(bytes(heard)) is not None,
    )
    answer = _answer_in(bytes(heard)) or {}
    if not (entries := sequence(mapping(answer.get("result")).get("data"))):
        said = mapping(answer.get("error")).get("message") or last_lines(done.stderr, 2, 200) or "it said nothing"
        raise RalphError(f"{program} app-server did not list its hooks ({one_line(str(said))})", "update Codex")
    return mapping(entries[0])


def _moved(value: object, home: Path) -> object:
    return value.replace(str(home), str(codex_home())) if isinstance(value, str) else value


def ask_for_hooks(program: Path, root: Path, config: Config) -> ListedHooks:
    """The hooks that Codex loads at `root`. Raises RalphError if it gives no answer. No model is called."""
    with tempfile.TemporaryDirectory(prefix="codex-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve() / ".codex"
        try:
            _furnish(home, config)
            entry = _exchange(program, root, home)
        except OSError as error:
            raise RalphError(f"Codex could not be asked ({one_line(str(error))})", "fix that") from error
    if errors := sequence(entry.get("errors")):
        said = one_line(str(_moved(mapping(errors[0]).get("message"), home)), 300)
        raise RalphError(f"Codex could not load its configuration ({said})", "correct it")
    hooks = [
        {key: _moved(value, home) for key, value in mapping(each).items()} for each in sequence(entry.get("hooks"))
    ]
    return ListedHooks(hooks, [str(_moved(warning, home)) for warning in sequence(entry.get("warnings"))])
