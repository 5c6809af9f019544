"""A live play under a client that does not report what its hooks printed, so that each is run through a recorder."""

import json
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from ralph_check.hosts.live.live_client import LiveScript
from ralph_check.hosts.live.orders import state_seen
from ralph_check.hosts.turns import Reply, Stop
from ralph_check.sandbox.hook_process import HookExit
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import Finished

# The client sees the same output, exit code or signal as it would from the hook itself.
_RECORDER = """
echo >> {stem}.stops
record={stem}.$(( $(wc -l < {stem}.stops) ))
{command} <&0 > >(tee "$record.out") 2> >(tee "$record.err" >&2) &
hook=$!
trap 'kill $hook; exit' TERM
wait $hook 2>/dev/null
code=$?
echo $code > "$record.code"
if [ $code -gt 128 ]; then kill -s KILL $$; fi
exit $code
"""
_PAYLOAD_SECONDS = 60.0


def _stem(script: LiveScript, index: int) -> Path:
    return script.scratch.folder / f"handler-{index}"


def recorded_commands(script: LiveScript, client_env: Mapping[str, str]) -> list[tuple[str, float]]:
    """The commands to register, each with its timeout in seconds. The first keeps the payloads."""
    commands = [(f"{{ cat; echo; }} >> {script.scratch.folder}/payloads", _PAYLOAD_SECONDS)]
    for index, (_, launch) in enumerate(script.hooks):
        own = [f"{name}={value}" for name, value in launch.env.items() if client_env.get(name) != value]
        stem = _stem(script, index)
        recorder = stem.with_suffix(".sh")
        recorder.write_text(_RECORDER.format(stem=stem, command=shlex.join(["/usr/bin/env", *own, *launch.argv])))
        commands.append((f"exec bash {recorder}", launch.timeout))
    return commands


def _exit_at(stem: Path, number: int) -> HookExit:
    code, stdout, stderr = (
        read_tail(f"{stem}.{number}.{part}", 16 * MEGABYTE).decode(errors="replace") for part in ("code", "out", "err")
    )
    return HookExit(int(code or -1), stdout, stderr, timed_out=not code)


def recorded_stops(
    script: LiveScript, finished: Finished, read_reply: Callable[[HookExit], Reply]
) -> tuple[tuple[Stop, ...], str]:
    """The Stops that a `Player` printed, with what each hook did; and whatever could explain a missing one."""
    if finished.exit_code:
        return (), finished.stderr
    seen, stops = json.loads(finished.stdout), []
    for number, stop in enumerate(seen["stops"], 1):
        exits = tuple(_exit_at(_stem(script, index), number) for index in range(len(script.hooks)))
        replies = tuple(map(read_reply, exits))
        stops.append(Stop(stop["continued"], stop["fed_back"], replies, exits, state_seen(stop), stop["payload"]))
    return tuple(stops), seen["complaint"]
