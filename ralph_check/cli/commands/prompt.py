"""`prompt`."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.preflight.draft import named_run
from ralph_check.preflight.prompt_checks import NamedRun, loop_hook, probe_for_hazards, prompts_of, runs_under_test
from ralph_check.prompts.snapshots import snapshot_edit
from ralph_check.reports.json_documents import prompts_document
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.settings import Work


@click.command(
    "prompt",
    cls=options.EverydayFirst,
    everyday=("--plan", "--request", "--snapshot-update"),
    epilog=options.example("prompt", "prompt --request 'Fix the flaky test'", "prompt --snapshot-update"),
)
@options.combined(options.loop, options.hooks, options.shared("all-hooks"))
@options.flag("--snapshot-update", help="Accept the prompts as their snapshots, in place of printing one.")
@options.as_json
def prompt_command(
    run_name: str | None, hooks: tuple[str, ...], snapshot_update: bool, as_json: bool, **values: Any
) -> Response:
    """Print the prompt that arm would assemble.

    Exit 1 means that it fails its lint.
    """
    project = options.project_here()
    work = named_run(project, run_name, Work.from_options(values))
    runs = runs_under_test(project, work, run_name) if snapshot_update else [NamedRun(run_name, work)]
    prompts = prompts_of(project, runs, loop_hook(project, hooks))
    report = probe_for_hazards(project, prompts, hooks, values["all_hooks"])
    problems = [problem for prompt in prompts for problem in prompt.lint(report)]
    fields = prompts_document(prompts, problems)
    if problems:
        response = Response("failed", "; ".join(problems), 1, fields=fields)
    elif snapshot_update:
        edits = [snapshot_edit(project.root, prompt.name, prompt.text) for prompt in prompts]
        for edit in edits:
            edit.apply()
        response = Response("ok", f"commit {', '.join(project.shown(edit.path) for edit in edits)}", fields=fields)
    else:
        response = Response("ok", "it passes its lint", fields=fields)
    if snapshot_update or as_json:
        return response
    # The prompt alone goes to stdout, so that it can be piped to an agent.
    if problems:
        Terminal(to_stderr=True).conclude(response.verdict, response.action)
    return response._replace(text=prompts[0].text, verdict_in_text=True)
