"""The front matter of a skill, a command or an agent, read as leniently as the client reads it and no more so."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ralph_check.system.documents import JsonObject, mapping
from ralph_check.system.errors import RalphError

if TYPE_CHECKING:
    import yaml

# The limits are our own. PyYAML takes seconds over a megabyte, and a few aliases can stand for billions of values.
_MAX_BYTES, _MAX_VALUES = 100_000, 10_000
# The client ends front matter at the first three dashes, even in the middle of a line.
_AS_READ = re.compile(r"---[ \t]*\n(.*?)---", re.DOTALL)
_AS_MEANT = re.compile(r"\s*---[ \t]*\n(.*?)(?:^---|\Z)", re.DOTALL | re.MULTILINE)
_TOP_LINE = re.compile(r"^([a-zA-Z_-]+):[ \t]+(\S.*)$", re.MULTILINE)
_SPECIAL = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class FrontMatter(NamedTuple):
    """What a file declares. Where it mentions no Stop hook, `values` has only its top-level lines, as text."""

    values: JsonObject
    fault: str = ""
    """Why a Stop hook that it seems to declare is not among the values, with the remedy."""


def _scalar(text: str) -> object:
    """A plain scalar by YAML 1.2, as the client has it. PyYAML's own rules would make `yes` true and `1:30` 90."""
    if _NUMBER.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), text)


def _value(node: "yaml.Node", budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise RalphError(f"its front matter has more than {_MAX_VALUES} values", "use fewer aliases")
    if isinstance(node.value, str):
        return node.value if getattr(node, "style", None) else _scalar(node.value)
    if getattr(node, "id", "") == "sequence":
        return [_value(each, budget) for each in node.value]
    values = {str(_value(key, budget)): _value(each, budget) for key, each in node.value}
    merged = values.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        values = mapping(inherited) | values
    return values


def _quoted(line: re.Match[str]) -> str:
    key, value = line.groups()
    if (value[0] in "'\"" and value[-1] == value[0]) or not _SPECIAL.search(value):
        return line[0]
    return f"{key}: {json.dumps(value, ensure_ascii=False)}"


def _mended(text: str) -> str:
    """What the client tries second, which is why the common `argument-hint: [a] [b]` does no harm."""
    return re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), _TOP_LINE.sub(_quoted, text))


def _parsed(text: str) -> JsonObject:
    import yaml  # Slow to import, and few files have hooks.

    try:
        try:
            node = yaml.compose(text, yaml.BaseLoader)
        except yaml.YAMLError:
            node = yaml.compose(_mended(text), yaml.BaseLoader)
        return mapping(_value(node, iter(range(_MAX_VALUES)))) if node else {}
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 2}" if mark else ""
        raise RalphError(f"its front matter is invalid YAML{where}", "correct it") from error
    except RecursionError:
        raise RalphError("its front matter is nested too deep", "flatten it") from None


def _values(text: str, meant: str) -> JsonObject:
    if len(meant.encode()) > _MAX_BYTES - 1000:
        raise RalphError("its front matter is too long to read", f"keep it well under {_MAX_BYTES // 1000} KB")
    read = _AS_READ.match(text)
    if not read:
        raise RalphError("its front matter is not closed, or does not begin on the first line", "correct that")
    values = _parsed(read[1])
    if not isinstance(mapping(values.get("hooks")).get("Stop"), list):
        if read[1] != meant:
            raise RalphError("the --- inside its front matter ends it early", "take that out")
        raise RalphError("its front matter has no list under hooks.Stop", "write hooks as in a settings file")
    return values


def parse_front_matter(data: bytes) -> FrontMatter:
    """The front matter at the start of a file's bytes. Nothing is raised."""
    text = data[:_MAX_BYTES].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    found = _AS_MEANT.match(text)
    meant = found[1] if found else ""
    plain = {key: value.strip().strip("'\"") for key, value in _TOP_LINE.findall(meant) if key != "hooks"}
    if not re.search(r"""(?m)^[ \t]*["']?hooks["']? *:""", meant) or not re.search(r"""\bStop["']? *:""", meant):
        return FrontMatter(plain)
    try:
        return FrontMatter(_values(text, meant))
    except RalphError as error:
        return FrontMatter(plain, str(error))


def read_front_matter(path: Path) -> FrontMatter:
    """The front matter of a file. One that is no regular file, or cannot be read, has none."""
    try:
        if not path.is_file():
            return FrontMatter({})
        with path.open("rb") as file:
            return parse_front_matter(file.read(_MAX_BYTES))
    except OSError:
        return FrontMatter({})
