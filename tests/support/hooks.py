"""Small loop hooks with a state file of their own, and ways to register and probe them."""

import sys

import yaml

from ralph_check.system.project import bundled
from tests.support.commands import cli_json, stop_settings, write

_SHELL = r"""#!{shell}
input=$(cat)
state={state}
{before}
[ -f "$state" ] || exit 0
field() {{ sed -n "s/^$1: *//p" "$state"; }}
{checks}
round=$(field round); most=$(field max_rounds); phrase=$(field finish_phrase)
if [ "$round" -ge "$most" ] || {finished}; then rm "$state"; exit 0; fi
{count}
{reply}
"""
_USUAL = {
    "shell": "/bin/bash",
    "state": '"$CLAUDE_PROJECT_DIR/.claude/again.local.md"',
    "before": "",
    "checks": "",
    "finished": 'printf %s "$input" | grep -qF "<done>$phrase</done>"',
    "count": 'sed "s/^round:.*/round: $((round + 1))/" "$state" >"$state.$$" && mv "$state.$$" "$state"',
    "reply": """sed '1,/^---$/d' "$state" | jq -Rs '{decision: "block", reason: .}'""",
}

NODE = """
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
const input = JSON.parse(readFileSync(0, "utf8"));
const path = join(process.env.CLAUDE_PROJECT_DIR, ...["work", "again"].map((name) => "." + name)) + ".json";
if (existsSync(path)) {
  const state = JSON.parse(readFileSync(path, "utf8"));
  if (state.status !== "looping") process.exit(0);
  if (state.cycle >= state.maxCycles || input.last_assistant_message?.includes("WORK_COMPLETE")) {
    rmSync(path);
  } else {
    state.cycle += 1;
    writeFileSync(path, JSON.stringify(state));
    console.log(JSON.stringify({ decision: "block", reason: state.prompt }));
  }
}
"""


def shell_hook(path=".claude/hooks/again.sh", **parts):
    """A hook that counts rounds in `.claude/again.local.md`, with any of its parts replaced."""
    return write(path, _SHELL.format(**(_USUAL | parts)), 0o755)


def renamed_sound_hook(file=".claude/again.local.md"):
    """The command of a copy of the sound sample that keeps its state in another file."""
    text = (bundled("hook_samples") / "sound.py").read_text().replace(".claude/ralph-loop.local.md", file)
    write(".claude/hooks/again.py", text)
    return f'{sys.executable} -B "$CLAUDE_PROJECT_DIR/.claude/hooks/again.py"'


def register(*commands):
    write(".claude/settings.json", stop_settings(*map(str, commands)))


def define(path, command, handler=None, **fields):
    """A skill, a command or an agent with a Stop hook in its front matter."""
    handler = {"type": "command", "command": command, **(handler or {})}
    return write(path, f"---\n{yaml.safe_dump(stop_settings(handler, description='d', **fields))}---\nBody.\n")


def probe_on(*shapes, also=()):
    return cli_json("probe", *(f"--shape={shape}" for shape in shapes), *also)


def outcomes(hook):
    return {result["shape"]: result["outcome"] for result in hook["results"]}
