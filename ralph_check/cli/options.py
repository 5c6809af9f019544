"""Options that several commands share."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ralph_check.system.project import Project
from ralph_check.system.settings import STALL_REMEDY, Work
from ralph_check.system.text import seconds_in

F = TypeVar("F", bound=Callable[..., Any])
Values = dict[str, Any]


class _File(click.Path):
    """A path that keeps its meaning when the work moves to the project root."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return (
            os.path.join(os.getcwd(), os.path.expanduser(value))
            if ".." in value
            else os.path.abspath(os.path.expanduser(value))
        )


class _Seconds(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return seconds_in(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class _Count(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", str(value)):
            self.fail(f"{value!r} is not a whole number, 0 or more", param, ctx)
        return int(value)


class _StallCount(_Count):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        count = super().convert(value, param, ctx)
        if count == 1:
            self.fail(STALL_REMEDY, param, ctx)
        return count


class _Amount(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        amount = float(super().convert(value, param, ctx))
        if not math.isfinite(amount):
            self.fail(f"{value!r} is not a number", param, ctx)
        return amount


FILE, SECONDS, COUNT, AMOUNT = _File(dir_okay=False), _Seconds(), _Count(), _Amount(0)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def flag(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, is_flag=True, help=help)


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  ralph-check {line}" for line in lines)


def project_here() -> Project:
    return Project.around(Path.cwd())


def work_from(values: Values) -> Work:
    return Work(**{name: values[name] for name in Work._fields if name in values}).checked()


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Show everything.")
prd = click.option("--prd", type=FILE, help="A PRD that is not in its usual place.")
story_filter = click.option(
    "--story-filter", metavar="LIST", help="Only these stories: ids, numbers and ranges, with commas."
)
verify = click.option(
    "--verify-command",
    "verify",
    metavar="CMD",
    multiple=True,
    help="Must pass before work counts as complete. May repeat.",
)
stall_after = click.option(
    "--stall-after",
    type=_StallCount(),
    metavar="N",
    help="Iterations alike that make a stall; 0 is never.  [default: 3]",
)
hooks = click.option(
    "--hook",
    "hooks",
    metavar="HOOK",
    multiple=True,
    help="A plugin folder, a script or sample:NAME, in place of the installed hooks. May repeat.",
)
plan = combined(
    click.argument("scope", nargs=-1),
    prd,
    click.option("--dpm", type=FILE, help="A DPM database or dump that is not in its usual place."),
    story_filter,
    verify,
)
loop = combined(
    plan,
    click.option("--request", metavar="TEXT", help="Loop on this text, with no plan."),
    click.option("--request-file", type=FILE, help="Loop on this file's text."),
    click.option("--max-iterations", type=COUNT, metavar="N", help="The cap; 0 is none.  [default: 50]"),
    click.option("--completion-promise", metavar="PHRASE", help="The phrase that ends the loop."),
    click.option("--run", "run_name", metavar="NAME", help="A run that the settings list."),
)
probing = combined(
    hooks,
    flag("--strict", help="Let advisory shapes decide too."),
    flag("--all-hooks", help="Without bubblewrap, replay every hook and not only loop hooks."),
    click.option("--hook-timeout", type=SECONDS, default="10", show_default=True, help="How long to wait for a hook."),
)
live = combined(
    flag("--live", help="Also play the shapes under the real client, against a scripted model."),
    click.option("--client", metavar="PATH", help="The client for --live.  [default: claude]"),
)
running = combined(
    click.option(
        "-a",
        "--agent",
        metavar="CMD",
        help=(
            "claude, opencode, codex (with any arguments), "
            "or a command line that reads the prompt on stdin.  [default: claude]"
        ),
    ),
    click.option(
        "-i", "--max-iterations", type=COUNT, metavar="N", help="Iteration budget; 0 is none.  [default for run: 10]"
    ),
    click.option("-t", "--max-tokens", type=COUNT, metavar="N", help="Token budget, cached input included."),
    click.option("--max-cost", type=AMOUNT, metavar="USD", help="Cost budget."),
    click.option("--max-time", type=SECONDS, help="Time budget, such as 90, 30m or 8h."),
    click.option("--timeout", type=SECONDS, help="Time for one iteration.  [default: 1h]"),
    click.option("--keep-going", is_flag=True, default=None, help="Skip a stuck story and carry on."),
    click.option("--stuck-threshold", type=COUNT, metavar="N", help="Failures that make a story stuck.  [default: 5]"),
    stall_after,
    click.option("--context-size", type=COUNT, metavar="N", help="The model's context window, in tokens."),
    click.option(
        "--parallel", type=click.IntRange(1, 64), metavar="N", help="Work on N stories at once, each in a git worktree."
    ),
    click.option("--auto-commit", is_flag=True, default=None, help="Commit each finished story, locally."),
    click.option("-p", "--prompt", type=FILE, help="A prompt template."),
    click.option("--progress", type=FILE, help="The progress file.  [default: progress.txt]"),
    verify,
    flag("-s", "--stream", help="Show the agent's text as it comes."),
    verbose,
    as_json,
)
