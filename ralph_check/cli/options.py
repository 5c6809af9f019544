"""What several commands share: options, their help, and opening the project's runs."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ralph_check.ledger.records import RunOptions
from ralph_check.loop.runs.foreign_runs import latest_status
from ralph_check.loop.runs.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runs.status import Status
from ralph_check.option_table import OPTIONS
from ralph_check.reports.terminal import Terminal
from ralph_check.system.project import Project, find_root
from ralph_check.system.settings import GRADES, HOST_KEYS, STALL_REMEDY, typed_path
from ralph_check.system.text import seconds_in

F = TypeVar("F", bound=Callable[..., Any])
Values = dict[str, Any]


class _File(click.Path):
    """A path that keeps its meaning when the work moves to the project root."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return typed_path(value)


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


class EverydayFirst(click.Command):
    """A command with many options. Its help lists the `everyday` flags first, in that order."""

    def __init__(self, *arguments: Any, everyday: tuple[str, ...], **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        by_flag = {flag: parameter for parameter in self.params for flag in parameter.opts}
        self.everyday = [by_flag[flag] for flag in everyday]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rest = [each for each in self.get_params(ctx) if isinstance(each, click.Option) and each not in self.everyday]
        sections: dict[str, Sequence[click.Parameter]] = {"Everyday options": self.everyday, "More options": rest}
        for title, parameters in sections.items():
            with formatter.section(title):
                formatter.write_dl([record for each in parameters if (record := each.get_help_record(ctx))])


def combined(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order that the help lists them."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def flag(*names: str, help: str) -> Callable[[F], F]:
    """An option that takes no value."""
    return click.option(*names, is_flag=True, help=help)


def shared(name: str, parameter: str = "", **attributes: Any) -> Callable[[F], F]:
    """An option that pytest has too. `parameter` names its value, where the option's own name does not."""
    option = OPTIONS[name]
    kind = {"metavar": option.value, "multiple": option.repeats} if option.value else {"is_flag": True}
    return click.option(f"--{name}", parameter or name.replace("-", "_"), **{"help": option.help, **kind, **attributes})


def example(*lines: str) -> str:
    """The end of a help text, which click leaves unwrapped."""
    return "\b\nExample:\n" + "\n".join(f"  ralph-check {line}" for line in lines)


def project_here() -> Project:
    """The project that the working folder lies in."""
    return Project.around(Path.cwd())


def project_to_stop() -> Project:
    """The same project for a command that stops a run, which a typo in the settings must not prevent."""
    return Project.ignoring_bad_settings(find_root(Path.cwd()))


def run_options_from(values: Values) -> Values:
    """Those of the runner's options that were given, by their fields in `RunOptions`."""
    return {name: values[name] for name in RunOptions._fields if values.get(name) is not None}


def answers(groups: Iterable[dict[str, str]]) -> Callable[[F], F]:
    """The options for these groups of answers."""
    return combined(*(flag(name, help=text) for group in groups for name, text in group.items()))


def answers_from(groups: Iterable[dict[str, str]], values: Values) -> frozenset[str]:
    """The flags of these groups that were given. Raises click.UsageError for two of one group."""
    given: set[str] = set()
    for group in groups:
        names = [name for name in group if values[name.removeprefix("--").replace("-", "_")]]
        if len(names) > 1:
            raise click.UsageError(f"{' and '.join(names)} exclude each other")
        given.update(names)
    return frozenset(given)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Show everything.")
named_plan = combined(shared("plan", type=FILE), shared("prd", type=FILE), shared("tag"))
story_filter = shared("story-filter")
verify = shared("verify-command", "verify")
require = shared("require", type=click.Choice(GRADES, case_sensitive=False))
reviewer = shared("reviewer")
trust_plan_commands = shared("trust-plan-commands", default=None)
stall_after = click.option(
    "--stall-after",
    type=_StallCount(),
    metavar="N",
    help="Stop after this many iterations with no change; 0 is never.  [default: 3]",
)
hooks = shared("hook", "hooks")
plan = combined(
    click.argument("scope", nargs=-1),
    named_plan,
    shared("dpm", type=FILE),
    story_filter,
    verify,
    require,
    trust_plan_commands,
)
loop = combined(
    plan,
    shared("request"),
    shared("request-file", type=FILE),
    shared("max-iterations", type=COUNT),
    shared("completion-promise"),
    reviewer,
    shared("run", "run_name"),
)
# The flags that answer pre-flight's questions, with their help. Those of one group exclude each other.
_EARLIER_RUN = {
    "--resume": "Continue the earlier run, with its iteration count and limit.",
    "--fresh": "Begin anew, and keep the history.",
}
_LAUNCH = {
    "--launch": "Write the state file.",
    "--edit": "Open the state file in $EDITOR first.",
    "--draft": "Save a draft, and arm nothing.",
}
RESUME_ANSWERS = (
    {
        "--clear-plan-gates": "Let DPM's open stories start without a person approving their plans.",
        "--keep-plan-gates": "Leave DPM's stories waiting for that approval.",
    },
    {
        "--fix-settings": "Change the client's settings that could end the loop early or make its hook lose it.",
        "--keep-settings": "Leave the client's settings as they are.",
    },
    {"--add-ignore": "Add the state file to .gitignore.", "--keep-ignore": "Leave .gitignore as it is."},
    {
        "--grant-permissions": "Add rules to the client's local settings that allow only the prompt's steps.",
        "--keep-permissions": "Leave the permission rules as they are.",
    },
    {"--switch-branch": "Go to the branch that the PRD names.", "--keep-branch": "Stay on the current branch."},
    {"--replace": "Replace a state file that is there already."},
)
ARM_ANSWERS = (_EARLIER_RUN, *RESUME_ANSWERS, _LAUNCH)
probing = combined(hooks, shared("strict"), shared("all-hooks"), shared("hook-timeout", type=SECONDS, default="10"))
_HOST = click.Choice(HOST_KEYS, case_sensitive=False)
host = shared("host", type=_HOST, multiple=False, help=OPTIONS["host"].help.removesuffix(" May repeat."))
hosts = shared("host", "hosts", type=_HOST)
client = shared("client")
live = combined(shared("live"), client)
running = combined(
    click.option(
        "-a",
        "--agent",
        metavar="CMD",
        help=(
            "claude, codex, gemini, opencode (with any arguments), "
            "or a command line that reads the prompt on stdin.  [default: claude]"
        ),
    ),
    click.option(
        "-i",
        "--max-iterations",
        type=COUNT,
        metavar="N",
        help="Iteration budget; 0 is none.  [default for run: 10, or twice the open stories]",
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
        "--parallel", type=click.IntRange(1, 64), metavar="N", help="Work on N stories at once, each in a worktree."
    ),
    click.option("--auto-commit", is_flag=True, default=None, help="Build each story in a worktree, and commit it."),
    click.option(
        "--tests-first",
        is_flag=True,
        default=None,
        help="Before each story is built, have an agent write tests that fail.",
    ),
    click.option("-p", "--prompt", type=FILE, help="A prompt template."),
    click.option("--progress", type=FILE, help="The progress file.  [default: progress.txt]"),
    verify,
    require,
    reviewer,
    flag("-s", "--stream", help="Show the agent's text as it comes."),
    verbose,
    as_json,
)


@contextlib.contextmanager
def caught_up(project: Project) -> Iterator[Lifecycle]:
    """The lifecycle, with whatever has happened on record. Its warnings go to stderr, which leaves JSON whole."""
    with open_lifecycle(project) as lifecycle:
        Terminal(to_stderr=True).say("\n".join(f"warning: {warning}" for warning in lifecycle.warnings))
        yield lifecycle


def caught_up_status(project: Project) -> Status | None:
    """The latest run; None if nothing has run."""
    with caught_up(project) as lifecycle:
        return latest_status(project, lifecycle.ledger, lifecycle.found)
