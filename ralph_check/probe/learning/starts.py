"""The commands with which a hook's own tools start a loop: what its slash commands and skills run."""

import os
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.definition_files import SKILL_FILE, markdown_files, skill_files
from ralph_check.hosts.named import INTERPRETERS
from ralph_check.probe.learning.roles import snake_case
from ralph_check.probe.play.footprint import script_text

# Each marker is one word, so that it survives any quoting, and is unlike what a set-up would write by itself.
TASK = "build-the-csv-exporter"
PHRASE = "EXPORTERSHIPPED"
CAP = "73"
PLAN_FILES = {".md": "exporter-plan.md", ".json": "exporter-plan.json"}

_MOST_DOCUMENTS = 300
_MOST_STARTS = 3
# A longer block that names no language is more likely prose.
_LINES_OF_A_CALL = 8
_FENCED = r"^[ \t]*```([^\n`]*)\n(.*?)^[ \t]*```"
_CODE = re.compile(rf"{_FENCED}|(!?)`([^`\n]+)`", re.DOTALL | re.MULTILINE)
_STARTS_NO_LOOP = re.compile(
    r"(?i)(^|[-_:])(cancel|stop|abort|kill|end|pause|resume|status|stats|help|list|show|report|reset|clean\w*"
    r"|uninstall|archive|doctor)($|[-_])"
)
_NAMED_FOR_A_LOOP = re.compile(r"(?i)loop|ralph|start|run|begin|auto|go$")
_SPEAKS_OF_A_CAP = re.compile(r"(?i)max\w{0,4}[-_ ]?(iter|round|cycle|turn|loop|step|attempt)")
_PATH_OF_A_SCRIPT = re.compile(r"[\w./-]+\.(?:sh|bash|py|[cm]?js|ts|rb|pl)\b|(?<=/)(?:bin|scripts)/[\w-]+(?![\w./-])")
_BLANK = re.compile(r"(?<![<$\w])<[a-zA-Z][\w |.,'/-]*>|(?<![$\w])\{\{?[a-zA-Z][\w -]*\}\}?")
_VALUES = (
    (r"promise|phrase|until|signal|done_when|marker", PHRASE),
    (r"^n$|max|iter|rounds|cycles|turns|limit|tries|attempts|budget|laps|loops|passes|^cap$", CAP),
    (r"count|number|hours|minutes|duration", "7"),
    (r"json", PLAN_FILES[".json"]),
    (r"file|path|prd|plan|spec|\.md", PLAN_FILES[".md"]),
)


class ShellStep(NamedTuple):
    """Shell text in a command's file."""

    text: str
    is_automatic: bool
    """Whether the client runs it as it expands the command. Otherwise the model is told to."""
    has_blanks: bool = False
    """Whether the model would have to fill something in, so that we had to guess at it."""


class Start(NamedTuple):
    """A slash command or a skill that may start a loop."""

    name: str
    path: Path
    text: str
    steps: tuple[ShellStep, ...]
    scripts: tuple[Path, ...]

    def argument_lists(self) -> list[str]:
        """What a person might type after it, going by its own usage, the fullest first."""
        hint = re.search(r"(?m)^argument-hint:[ \t]*\n?(.*)", self.text)
        usage = hint[1].strip().strip("\"'").replace('\\"', "") if hint else ""
        elsewhere = "\n".join([self.text, *map(script_text, self.scripts)])
        required = " ".join(_required_arguments(usage))
        options = _loop_options(usage) or _loop_options(elsewhere)
        if "--max-iterations" in self.text:
            # A usage that is too short for all options may show only a cap on something else.
            options = {flag: value for flag, value in options.items() if value != CAP} | {"--max-iterations": CAP}
        for flag in re.findall(r"--?[a-z][\w-]*", required):
            options.pop(flag, None)
        typed = " ".join(f"{flag} {value}" for flag, value in options.items())
        # A usage may show as optional what the script cannot do without.
        every_option = " ".join(_required_arguments(re.sub(r"\[(--[\w-]+ [^\]]+)\]", r"\1", usage[usage.find("[-") :])))
        lists = [
            f"{required or TASK} {typed}",
            f"{TASK} {typed}",
            f"{required or TASK} {every_option}",
            typed,
            TASK,
            "",
            PLAN_FILES[".md"],
        ]
        return list(dict.fromkeys(each.strip() for each in lists))

    def examples(self) -> Iterator[str]:
        """The blocks that are no shell text, with their blanks filled in. One may show the state to be written."""
        for found in re.finditer(_FENCED, self.text, re.DOTALL | re.MULTILINE):
            yield _BLANK.sub(lambda blank: value_for(blank[0]), textwrap.dedent(found[2]))


def value_for(name: str) -> str:
    """The marker for an argument or a blank of this name."""
    words = snake_case(name.strip("<>{}[]'\". -"))
    if re.search(r"^(task|prompt|goal|feature|description)(?!.?(file|path|count))", words):
        return TASK
    return next((value for pattern, value in _VALUES if re.search(pattern, words)), TASK)


def _required_arguments(usage: str) -> Iterator[str]:
    """A value for each argument that the usage shows before its first alternative, leaving out optional flags."""
    words = re.findall(r"\[[^\[\]]*(?:\[[^\]]*\][^\[\]]*)*\]|<[^>]*>|[^\s\[<]+", usage)
    given = []
    for previous, word in zip(["", *words], words, strict=False):
        if word == "|":
            break
        if word.startswith("-"):
            yield word
        elif not word.lstrip("[").startswith("-") and re.search(r"\w", word):
            choices = re.fullmatch(r"[<\[]?([a-z]+)\|[a-z|]+[>\]]?", word)
            value = value_for(previous if previous.startswith("--") else word)
            if choices:
                yield choices[1]
            elif value not in given or previous.startswith("-"):
                given.append(value)
                yield value


def _loop_options(usage: str) -> dict[str, str]:
    """The flag that sets the cap and the one that sets the promise, each with its marker."""
    options = {}
    cap = r"--max\w{0,4}-?(?:iter|round|cycle|turn|loop|pass|step|attempt|contin)[a-z]*"
    for patterns, value in (
        ((f"({cap})", r"(--(?:max|iterations|rounds|cycles|limit))(?![\w-])", r"\[(-[a-z]) <?N>?\]"), CAP),
        ((r"(--[a-z-]*promise)(?![\w-])", r"(--[a-z-]*(?:phrase|until|signal))\b", r"\[(-[a-z]) '?TEXT'?\]"), PHRASE),
    ):
        if flags := [flag for pattern in patterns for flag in re.findall(pattern, usage)]:
            options[flags[0]] = value
    # An option of any name may show what it is for by the name of its value.
    for flag, name in re.findall(r"\[(--?[a-z][\w-]*)[ =]([^\]\[\n|]{1,30})\]", usage):
        value = next((each for each in map(value_for, (flag, name)) if each in (CAP, PHRASE)), "")
        is_a_mere_number = name.strip("<>").lower() == "n" and value_for(flag) != CAP
        if value and value not in options.values() and not is_a_mere_number:
            options[flag] = value
    return options


def _scripts_named(text: str, folders: Sequence[Path]) -> list[Path]:
    """The scripts that a text names. What comes before a name is a variable or a path that we need not know."""
    scripts = []
    for name in dict.fromkeys(_PATH_OF_A_SCRIPT.findall(text)):
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        paths = (folder.joinpath(*parts[index:]) for index in range(len(parts)) for folder in folders)
        if script := next(filter(Path.is_file, paths), None):
            scripts.append(script)
    return scripts


def _models_steps(
    code: str, is_a_block: bool, folders: Sequence[Path], state_names: Sequence[str]
) -> Iterator[ShellStep]:
    """What the model would run of some shell text, if that calls one of the hook's scripts or writes a state."""
    scripts = _scripts_named(code, folders) if is_a_block or " " in code else []
    is_about_state = any(name in code for name in state_names) or _SPEAKS_OF_A_CAP.search(code)
    writes_state = bool(is_a_block and is_about_state and re.search(r"""(?<![2<-])> ?["$.~/]""", code))
    if not scripts and not writes_state:
        return
    filled_in = _BLANK.sub(lambda blank: value_for(blank[0]), re.sub(r" \[--?[^\]\n]*\]", "", code))
    has_blanks = filled_in != code or writes_state or "ARGUMENTS" not in code
    yield ShellStep(filled_in, is_automatic=False, has_blanks=has_blanks)
    # The text may look for the script where it would be installed, and the model would then find it anyway.
    for script in scripts:
        call = re.search(rf"""{re.escape(script.name)}["']?( .*)""", filled_in.replace("\\\n", " "))
        if call and "CLAUDE_PLUGIN_ROOT}/" not in code:
            path = shlex.quote(os.path.realpath(script))
            yield ShellStep(
                f"{INTERPRETERS.get(script.suffix, '')} {path}{call[1]}", is_automatic=False, has_blanks=has_blanks
            )


def _steps(text: str, folders: Sequence[Path], state_names: Sequence[str]) -> Iterator[ShellStep]:
    body = re.sub(r"\A---.*?\n---", "", text, flags=re.DOTALL)
    for found in _CODE.finditer(body):
        language, code = (found[1].strip(), textwrap.dedent(found[2])) if found[4] is None else (found[3], found[4])
        if language == "!":
            yield ShellStep(code, is_automatic=True)
        elif language in ("bash", "sh", "shell", "zsh") or (not language and code.count("\n") < _LINES_OF_A_CALL):
            yield from _models_steps(code, found[4] is None, folders, state_names)


def starts_in(folder: Path, state_names: Sequence[str]) -> list[Start]:
    """The commands in a plugin's or a client's folder that may start a loop, the likeliest first.

    `state_names` are parts of the names of the files that the hook looks for.
    """
    documents = [folder / SKILL_FILE, *markdown_files(folder / "commands"), *skill_files(folder / "skills")]
    ranked = []
    for path in sorted(filter(Path.is_file, documents))[:_MOST_DOCUMENTS]:
        name = path.parent.name if path.name == SKILL_FILE else path.stem
        if _STARTS_NO_LOOP.search(name):
            continue
        text = script_text(path, "utf-8-sig").replace("\r\n", "\n")
        folders = (path.parent, folder, folder.parent)
        steps = tuple(_steps(text, folders, state_names))
        scripts = list(dict.fromkeys(_scripts_named("\n".join(step.text for step in steps), folders)))
        whole = "\n".join([text, *map(script_text, scripts)])
        # Each sign that it starts a loop, with its weight.
        signs = [
            (any(each in whole for each in state_names), 4),
            (_SPEAKS_OF_A_CAP.search(whole), 2),
            (_NAMED_FOR_A_LOOP.search(name), 1),
        ]
        if any(sign for sign, _ in signs):
            rank = sum(weight for sign, weight in (*signs, (steps, 2), (scripts, 1)) if sign)
            ranked.append((rank, Start(name, path, text, steps, tuple(scripts))))
    return [start for _, start in sorted(ranked, key=lambda pair: (-pair[0], len(pair[1].name)))[:_MOST_STARTS]]
