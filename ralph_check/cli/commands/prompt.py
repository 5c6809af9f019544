"""`prompt`."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.cli.help import EverydayFirst
from ralph_check.preflight.draft import named_run
from ralph_check.preflight.prompt_checks import (
    assembled,
    loop_hook,
    probe_for_hazards,
    reviewers_prompt,
    runs_under_test,
)
from ralph_check.prompts.snapshots import SNAPSHOT_FOLDER, write_snapshot
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal


@click.command(
    "prompt",
    cls=EverydayFirst,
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
    work = named_run(project, run_name, options.work_from(values))
    runs = runs_under_test(project, work, run_name) if snapshot_update else [(run_name, work)]
    hook = loop_hook(project, hooks)
    prompts = [assembled(project, run, name, hook) for name, run in runs]
    prompts += reviewers_prompt(project, (run for _, run in runs))
    report = probe_for_hazards(project, prompts, hooks, values["all_hooks"])
    problems = [problem for prompt in prompts for problem in prompt.lint(report)]
    fields = {"prompts": [{"name": prompt.name, "text": prompt.text} for prompt in prompts], "problems": problems}
    if snapshot_update and not problems:
        for prompt in prompts:
            write_snapshot(project.root, prompt.name, prompt.text)
        return Response(
            "ok", f"commit {', '.join(f'{SNAPSHOT_FOLDER}/{prompt.name}.txt' for prompt in prompts)}", fields=fields
        )
    response = (
        Response("failed", "; ".join(problems), 1, fields=fields)
        if problems
        else Response("ok", "it passes its lint", fields=fields)
    )
    if snapshot_update or as_json:
        return response
    # The prompt alone goes to stdout, so that it can be piped to an agent.
    if problems:
        Terminal(to_stderr=True).conclude(response.verdict, response.action)
    return response._replace(text=prompts[0].text, verdict_in_text=True)
