"""Writes docs/commands.md from the commands' own help: `python -m tests.support.command_reference`."""

import inspect

import click

from ralph_check.cli.main import commands
from ralph_check.option_table import MODES, OPTIONS
from tests.support.outside import REPOSITORY

PAGE = REPOSITORY / "docs/commands.md"


def _cell(text):
    return text.replace("|", "\\|")


def _sections(command, context):
    yield f"## {context.command_path.removeprefix('ralph-check ')}\n"
    yield f"`{context.command_path} {' '.join(command.collect_usage_pieces(context))}`\n"
    yield f"{inspect.cleandoc(command.help)}\n"
    everyday_first = dict.fromkeys([*getattr(command, "everyday", ()), *command.params])
    options = [each.get_help_record(context) for each in everyday_first if isinstance(each, click.Option)]
    if options:
        rows = [f"| `{_cell(flags)}` | {_cell(' '.join(text.split()))} |" for flags, text in filter(None, options)]
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows, ""])
    if isinstance(command, click.Group):
        yield from _subcommands(command, context)


def _subcommands(group, context):
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from _sections(command, click.Context(command, context, name))


def _under_pytest():
    yield "## Under pytest\n"
    yield "Each mode takes some options of its command, with `--ralph-` in front, and `--ralph-json FILE`.\n"
    yield "| Mode | Does | Options |\n|---|---|---|"
    for mode, text in MODES.items():
        names = ", ".join(f"`{name}`" for name, option in OPTIONS.items() if mode in option.modes)
        yield f"| `--ralph-{mode}` | {text} | {names} |"


def command_reference():
    head = "# Commands\n\nGenerated from each command's `--help` by `python -m tests.support.command_reference`.\n"
    body = _subcommands(commands, click.Context(commands, info_name="ralph-check"))
    return "\n".join([head, *body, *_under_pytest()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(command_reference(), encoding="utf-8")
