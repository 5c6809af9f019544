"""`--ralph-prompts`: an item for each prompt, which lints it and compares it with its snapshot."""

from collections.abc import Sequence
from functools import partial

import pytest

from ralph_check.preflight.draft import named_run
from ralph_check.preflight.prompt_checks import Prompt, loop_hook, probe_for_hazards, prompts_of, runs_under_test
from ralph_check.prompts.snapshots import SNAPSHOT_FOLDER, snapshot_edit
from ralph_check.pytest_plugin.mode import ItemResult, Mode, new_item
from ralph_check.reports.json_documents import prompts_document
from ralph_check.reports.response import Response
from ralph_check.system.text import counted
from ralph_check.vocabulary import Outcome


class PromptsMode(Mode):
    """The lint and the snapshots. The option `--snapshot-update` comes from syrupy."""

    def _judge(self, prompt: Prompt) -> ItemResult:
        problems = prompt.lint(self._hazards)
        if not problems and self.option.update_snapshots:
            snapshot_edit(self.project.root, prompt.name, prompt.text).apply()
        self._problems[prompt.name] = problems = problems or prompt.snapshot_problems(self.project, self._hooks)
        return ItemResult(Outcome.FAIL if problems else Outcome.PASS, "\n".join(problems))

    def collect(self) -> Sequence[pytest.Item]:
        project, name = self.project, self.option.ralph_run
        runs = runs_under_test(project, named_run(project, name, self.work()), name)
        self._hooks = tuple(self.option.ralph_hook or ())
        self._prompts = prompts_of(project, runs, loop_hook(project, self._hooks))
        self._problems: dict[str, list[str]] = {}
        return [new_item(self.session, "prompts", each.name, partial(self._judge, each)) for each in self._prompts]

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        self._hazards = probe_for_hazards(self.project, self._prompts, self._hooks, self.option.ralph_all_hooks)

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        problems = [f"{name}: {problem}" for name, found in self._problems.items() for problem in found]
        fields = prompts_document(self._prompts, problems)
        if problems:
            text = "\n".join(f"FAIL {problem}" for problem in problems)
            return Response("failed", problems[0].partition("\n")[0], 1, text, fields)
        if len(self._problems) < len(self._prompts):
            return Response.could_not_run(
                "prompt", "not every prompt was checked; run them all, with -ra to see any error"
            )
        done = f"written to {SNAPSHOT_FOLDER}; commit them" if self.option.update_snapshots else "as in the snapshots"
        return Response("ok", f"{counted(len(self._prompts), 'prompt')} linted, and {done}", fields=fields)
