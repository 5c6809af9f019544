"""Setting a real client up for a play, from outside the confinement."""

import json
import os
import shutil
import sys
from pathlib import Path

from ralph_check.hosts.live.live_client import LiveScript
from ralph_check.sandbox.scratch import Scratch
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import RalphError

_START = "import sys; sys.path.append(sys.argv[1]); from ralph_check.hosts.{} import main; main(sys.argv[2])"


def find_client(named: str | None, program: str, product: str) -> Path:
    """The client that is `named`, or else the `program` on PATH. Raises RalphError if there is none."""
    found = shutil.which(os.path.expanduser(named or program))
    if not found:
        raise RalphError(f"the client {named or program} was not found", f"install {product}, or name it with --client")
    return Path(found).absolute()


def player_orders(script: LiveScript) -> JsonObject:
    """What every `Player` is told, less the command and the turns."""
    return {
        "prompt": script.prompt,
        "project": str(script.scratch.places.project),
        "state": str(script.state_path),
        "payloads": str(script.scratch.folder / "payloads"),
        "timeout": script.timeout,
    }


def started_on(orders: JsonObject, module: str, scratch: Scratch) -> list[str]:
    """The command by which a module of `hosts` carries out these orders inside the confinement."""
    orders_file = scratch.folder / "orders.json"
    orders_file.write_text(json.dumps(orders, default=str))
    packages = Path(__file__).resolve().parents[3]
    return [sys.executable, "-I", "-S", "-c", _START.format(module), str(packages), str(orders_file)]


def state_seen(seen: JsonObject) -> bytes | None:
    """The state file's bytes at a Stop that a `Player` has noted."""
    return None if seen["state"] is None else str(seen["state"]).encode("latin-1")
