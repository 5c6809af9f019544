"""What the imitations of all hosts share: a turn's replies, and a transcript in each condition that a shape names."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ralph_check.hosts.turns import Block
from ralph_check.system.files import MEGABYTE

Record = dict[str, Any]

OLD_WORK = (Block("tool", "Bash", {"command": "cat build.log"}, "compiling\n" * 5000), Block("text", "Built."))
"""The turn that a huge transcript is filled with."""
_HUGE_BYTES = 100 * MEGABYTE


def compact(value: object) -> str:
    """JSON as the clients write it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def split_replies(blocks: Sequence[Block]) -> list[list[Block]]:
    """A turn as the model's separate replies: each but the last ends in a tool call or is cut short."""
    replies: list[list[Block]] = [[]]
    for block in blocks:
        replies[-1].append(block)
        if block.kind in ("tool", "cut_text"):
            replies.append([])
    return replies


def shell_command(block: Block) -> str:
    """The command of a block that calls the shell."""
    return str((block.input or {}).get("command", ""))


def is_plain(turn: Sequence[Block]) -> bool:
    """Whether a turn holds nothing but text, thoughts and shell commands, which every host has."""
    return all(block.kind in ("text", "thinking") or (block.kind, block.text) == ("tool", "Bash") for block in turn)


def under_bash(command: str, env: Mapping[str, str]) -> list[str]:
    """A command line, as a host that gives it to bash would start it."""
    return [shutil.which("bash", path=env.get("PATH")) or "/bin/sh", "-c", command]


def write_transcript(path: Path, records: Sequence[Record], condition: str, filler: Sequence[Record] = ()) -> None:
    """Put records on disk in a shape's `condition`. For a huge transcript, `filler` is repeated before them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if condition == "missing":
        path.unlink(missing_ok=True)
        return
    encode = json.dumps if condition == "spaced" else compact
    text = "".join(encode(record) + "\n" for record in records)
    if condition == "torn":
        text = text[: text.rfind('"content"') + 30]
    elif condition == "control_char":
        text = text.replace("\\u001b", "\x1b")
    with path.open("wb") as file:
        if condition == "huge":
            old_work = "".join(compact(record) + "\n" for record in filler).encode()
            file.writelines([old_work] * (_HUGE_BYTES // len(old_work)))
        file.write(text.encode())
