"""`--ralph-prompts`: an item for each prompt, which lints it and holds it against a syrupy snapshot."""

from collections.abc import Callable, Sequence
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from syrupy.location import PyTestLocation

from ralph_check.preflight.draft import named_run
from ralph_check.preflight.prompt_checks import (
    Prompt,
    accepting_command,
    assembled,
    loop_hook,
    probe_for_hazards,
    reviewers_prompt,
    runs_under_test,
)
from ralph_check.prompts.snapshots import SNAPSHOT_FOLDER, snapshot_path
from ralph_check.pytest_plugin.mode import Mode
from ralph_check.reports.response import Response
from ralph_check.system.files import read_text
from ralph_check.system.text import counted


class _PromptSnapshot(SingleFileSnapshotExtension):
    """One text file for each prompt, in the folder that the items claim to come from."""

    _write_mode = WriteMode.TEXT
    file_extension = "txt"

    @classmethod
    def dirname(cls, *, test_location: PyTestLocation) -> str:
        return test_location.filepath

    @classmethod
    def get_snapshot_name(cls, *, test_location: PyTestLocation, index: Any = 0) -> str:
        return str(test_location.nodename)

    def discover_snapshots(self, **_: Any) -> SnapshotCollections:
        # syrupy deletes what it discovers and we do not use, which would be another run's snapshot.
        return SnapshotCollections()

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        # As an editor or a checkout on Windows may have saved it.
        return bool(serialized_data.rstrip("\n") == snapshot_data.lstrip("\ufeff").replace("\r\n", "\n").rstrip("\n"))


class _Folder(pytest.File):
    def collect(self) -> list[pytest.Item]:
        return []


class PromptsMode(Mode):
    """The lint and the snapshots. `--snapshot-update` is syrupy's own."""

    def _form_to_compare(self, prompt: Prompt) -> str:
        """syrupy compares one text, so it is given the form that the snapshot holds, unless it is to write one."""
        path = snapshot_path(self.project.root, prompt.name)
        kept = read_text(path).rstrip("\n") if path.exists() and not self.option.update_snapshots else ""
        return kept if kept in prompt.other_forms else prompt.text

    def _test(self, prompt: Prompt) -> Callable[[SnapshotAssertion], None]:
        def test(snapshot: SnapshotAssertion) -> None:
            problems = prompt.lint(self._hazards)
            if not problems and snapshot.use_extension(_PromptSnapshot) != self._form_to_compare(prompt) + "\n":
                problems = [prompt.difference(self.project.root, self._accepting[prompt.name])]
            self._problems[prompt.name] = problems
            if problems:
                pytest.fail("\n".join(problems), pytrace=False)

        return test

    def collect(self) -> Sequence[pytest.Item]:
        project, name = self.project, self.option.ralph_run
        hooks = self.option.ralph_hook or ()
        runs, hook = runs_under_test(project, named_run(project, name, self.work()), name), loop_hook(project, hooks)
        self._prompts = [assembled(project, run, each, hook) for each, run in runs]
        self._accepting = {
            prompt.name: accepting_command(project, each, run, hooks)
            for prompt, (each, run) in zip(self._prompts, runs, strict=True)
        }
        for prompt in reviewers_prompt(project, (run for _, run in runs)):
            self._prompts.append(prompt)
            self._accepting[prompt.name] = accepting_command(
                project, name, named_run(project, name, self.work()), hooks
            )
        self._problems: dict[str, list[str]] = {}
        folder = _Folder.from_parent(self.session, path=project.root / SNAPSHOT_FOLDER, nodeid="prompts")
        return [
            pytest.Function.from_parent(folder, name=prompt.name, callobj=self._test(prompt))
            for prompt in self._prompts
        ]

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        hooks = tuple(self.option.ralph_hook or ())
        self._hazards = probe_for_hazards(self.project, self._prompts, hooks, self.option.ralph_all_hooks)

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        problems = [f"{name}: {problem}" for name, found in self._problems.items() for problem in found]
        fields = {
            "prompts": [{"name": prompt.name, "text": prompt.text} for prompt in self._prompts],
            "problems": problems,
        }
        if problems:
            return Response(
                "failed",
                problems[0].partition("\n")[0],
                1,
                "\n".join(f"FAIL {problem}" for problem in problems),
                fields,
            )
        if len(self._problems) < len(self._prompts):
            return Response.could_not_run(
                "prompt", "not every prompt was checked; run them all, with -ra to see any error"
            )
        done = f"written to {SNAPSHOT_FOLDER}; commit them" if self.option.update_snapshots else "as in the snapshots"
        return Response("ok", f"{counted(len(self._prompts), 'prompt')} linted, and {done}", fields=fields)
