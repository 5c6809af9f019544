"""`ralph-check`: dispatch, and turning whatever happens into output and an exit code."""

import atexit
import gc
import importlib
import os
import sys

import click

from ralph_check.reports.progress_line import PROGRESS
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal

# Each command's module, which is imported only when the command is used.
_SECTIONS = {
    "Every day": {
        "setup": "setup",
        "run": "run",
        "status": "status",
        "report": "report",
        "review": "review",
    },
    "Before you merge": dict.fromkeys(("accept", "redo"), "review"),
    "During and after a run": {
        "resume": "controls",
        "cancel": "controls",
        "history": "report",
        "log": "report",
        "restore": "saved_work",
        "prune": "saved_work",
    },
    "Check": {"demo": "demo", "probe": "probe", "check": "check", "prompt": "prompt", "gate": "probe"},
    "A Stop-hook loop": {
        "install": "install",
        "uninstall": "install",
        "arm": "arm",
        "pause": "controls",
        "skip": "check",
        "stop": "check",
    },
    "Plans and stories": dict.fromkeys(("init", "new", "story", "get-story", "mark-complete"), "story"),
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = "slash" if cmd_name == "slash-command" else _MODULES.get(cmd_name)
        if module is None:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"ralph_check.cli.commands.{module}"), f"{cmd_name.replace('-', '_')}_command"
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name, command.get_short_help_str(64))
                        for name in names
                        if (command := self.get_command(ctx, name))
                    ]
                )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: ralph-check setup",
)
@click.version_option(package_name="ralph-check")
def commands() -> None:
    """Catch Ralph loops that die silently, claim "done" falsely, or spin all night.

    Begin with setup. Then start a loop with run, or with /ralph in a session.
    """


def response_to(arguments: list[str]) -> Response | int:
    """Run a command. A number is the exit code of one that has printed all that it has to say."""
    name = arguments[0] if arguments else ""
    try:
        result: Response | int | None = commands.main(arguments, "ralph-check", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        where = f" {name}" if name in _MODULES else ""
        return Response.could_not_run(name, f"{error.format_message().rstrip('.')}; see ralph-check{where} --help")
    except click.Abort:
        return Response.of_error(name, KeyboardInterrupt())
    except Exception as error:
        return Response.of_error(name, error)
    return result or 0


def main() -> None:
    """Run the command line, print its response, and exit with its code."""
    if os.name == "nt":
        sys.exit("ralph-check: could_not_run: it needs Linux or macOS; on Windows, run it in WSL")
    # Most of what a command allocates is modules, which live until it exits. Searching them for garbage, as they load
    # and again at the exit, would take a large share of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    with PROGRESS.shown():
        response = response_to(arguments)
    if isinstance(response, int):
        sys.exit(response)
    try:
        terminal = Terminal()
        if "--json" in arguments:
            Terminal(to_stderr=True).annotate(response.annotations)
            print(response.json(), flush=True)
        else:
            terminal.respond(response)
    except BrokenPipeError:
        # The reader has gone, as `head` does. The verdict stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(response.exit_code)
