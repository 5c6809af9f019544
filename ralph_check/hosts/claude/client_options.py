"""The options on a command line that change which hooks the client runs."""

import os
import re
import shlex
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.claude.client_settings import GIVEN, SOURCES, ClientSettings, SettingsFile, read_given_settings
from ralph_check.system.documents import JsonObject, mapping, parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text

_PROGRAM = re.compile(r"claude(-code)?(@.*)?")
_WITH_A_VALUE = ("--settings", "--setting-sources", "--plugin-dir", "--plugin-url", "--agent", "--agents", "--add-dir")


class Options(NamedTuple):
    """What a command line asks of the client. The folders are keyed by how it spells them."""

    settings: SettingsFile | None = None
    sources: tuple[str, ...] = SOURCES
    plugin_folders: dict[str, Path] = {}  # noqa: RUF012
    packed_plugins: tuple[str, ...] = ()
    added_folders: dict[str, Path] = {}  # noqa: RUF012
    agent: str = ""
    agents: JsonObject = {}  # noqa: RUF012
    switches: tuple[str, ...] = ()
    """Every other option."""

    def client_settings(self, root: Path) -> ClientSettings:
        """The settings of a session that is started at `root` with these options."""
        return ClientSettings.load(root).under(self.settings, self.sources)


def _arguments(line: str) -> list[str]:
    """The client's own arguments in a line that may wrap it or pipe it; none if the line starts another program."""
    try:
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        words = list(lexer)
    except ValueError as error:
        raise RalphError(f"the agent command {line!r} cannot be read ({error})", "check its quotes") from error

    def is_operator(word: str) -> bool:
        return bool(re.fullmatch(r"[|&;<>]+", word))

    starts = (index for index, word in enumerate(words) if _PROGRAM.fullmatch(os.path.basename(word)))
    start = next(starts, len(words))
    arguments = list(takewhile(lambda word: word != "--" and not is_operator(word), words[start + 1 :]))
    # The runner gives a line to a shell only if it is more than the client and its arguments.
    if start or any(map(is_operator, words)):
        return [os.path.expanduser(os.path.expandvars(word)) for word in arguments]
    return arguments


def _by_option(arguments: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = defaultdict(list)
    while arguments:
        option, equals, value = arguments.pop(0).partition("=")
        if option not in _WITH_A_VALUE or equals:
            values[option].append(value)
        elif not arguments:
            raise RalphError(f"{option} in the agent command has no value", "give it one")
        else:
            values[option].append(arguments.pop(0))
            while option == "--add-dir" and arguments and not arguments[0].startswith("-"):
                values[option].append(arguments.pop(0))
    return values


def _existing(option: str, value: str, root: Path) -> Path:
    path = Path(os.path.normpath(root / value))
    is_folder = option.endswith("-dir")
    if not (os.path.isdir(path) if is_folder else os.path.isfile(path)):
        raise RalphError(
            f"{option} in the agent command names {path}, and there is no such {'folder' if is_folder else 'file'}",
            f"give its path in full, or relative to {root}",
        )
    return path


def _is_json(value: str) -> bool:
    return value.lstrip().startswith("{")


def _settings(value: str, root: Path) -> SettingsFile:
    if not _is_json(value):
        # The client expands a tilde here, though not after --plugin-dir.
        return read_given_settings(str(_existing("--settings", os.path.expanduser(value), root)))
    # The client does not start on such JSON, though it only drops a file that holds the same.
    parse_json(value, f"the {GIVEN} in the agent command")
    return read_given_settings(value)


def _agents(value: str, root: Path) -> JsonObject:
    text = value if _is_json(value) else read_text(_existing("--agents", value, root))
    return mapping(parse_json(text, "the --agents in the agent command"))


def _sources(value: str) -> tuple[str, ...]:
    sources = tuple(filter(None, map(str.strip, value.split(","))))
    if unknown := [each for each in sources if each not in SOURCES]:
        raise RalphError(f"--setting-sources in the agent command names {unknown[0]}", f"use only: {','.join(SOURCES)}")
    return sources


def read_options(line: str | None, root: Path) -> Options:
    """The options of a command that is started at `root`. Raises RalphError if it names what does not exist."""
    given = _by_option(_arguments(line or ""))
    # Of an option that takes one value, the last counts.
    last = {option: values[-1] for option, values in given.items()}
    zipped = [each for each in given["--plugin-dir"] if each.endswith(".zip")]
    sources = _sources(last.get("--setting-sources", ",".join(SOURCES)))
    return Options(
        settings=_settings(last["--settings"], root) if "--settings" in last else None,
        sources=() if "--restricted" in last else sources,
        plugin_folders={
            each: _existing("--plugin-dir", each, root) for each in given["--plugin-dir"] if each not in zipped
        },
        packed_plugins=(*zipped, *given["--plugin-url"]),
        added_folders={each: Path(os.path.normpath(root / each)) for each in given["--add-dir"]},
        agent=last.get("--agent", ""),
        agents=_agents(last["--agents"], root) if "--agents" in last else {},
        switches=tuple(option for option in last if option not in _WITH_A_VALUE),
    )
