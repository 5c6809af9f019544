"""A loop that a hook's own tools have armed in the sandbox, and the first turn that is played on it."""

import json
import os
import re
import shlex
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.imitation import under_bash
from ralph_check.probe.learning.guesses import state_likeness, task_list
from ralph_check.probe.learning.own_counter import FileSlot, counter_among, numbers_of
from ralph_check.probe.learning.starts import CAP, PLAN_FILES, Start
from ralph_check.probe.learning.trace import Trace, as_in_a_dialect, traced_on
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.scratch_state import state_folders
from ralph_check.probe.play.stage import Stage, as_a_hook_sees, staged
from ralph_check.probe.shapes import Shape
from ralph_check.sandbox.hook_process import HookExit, run_hook
from ralph_check.state.dialect import MARKDOWN, SHORT_SESSION
from ralph_check.state.dialect_files import TEMPORARY

_MOST_FILES = 60
_LARGEST_FILE = 128 * 1024
_MOST_STEPS = 6
_SPEAKS_OF_A_LOOP = re.compile(rf"(?i)iter|round|cycle|active|\b{CAP}\b")

Files = dict[str, str]
"""Texts by their paths, as a dialect would name them. An empty folder's path ends with `/`, and a link's with `@`."""


class OwnLoop(NamedTuple):
    """What a command left, and what the hook made of it."""

    start: Start
    files: Files
    after: Files
    """The same, once a plain turn has been played."""
    output: str
    """What the command printed, which the transcript then holds."""
    trace: Trace
    is_exact: bool
    """Whether we guessed at nothing but the arguments, so that a person would get this very state."""
    spellings: dict[str, str]
    """The text that stood for each of a dialect's placeholders."""
    counter: FileSlot | None
    first_count: int
    """The counter as the hook's own tools begin it."""
    has_counted: bool
    """Whether the first turn raised the counter."""

    @property
    def state_file(self) -> str:
        """The file that holds the counter, or else the likeliest that the hook read. Empty if there is neither."""
        if self.counter:
            return self.counter.file
        read = [file for file in self.trace.looked_for if file in self.files]
        return max(read, key=state_likeness, default="")


class Toolkit(NamedTuple):
    """A Stop hook, with what comes with it."""

    hook: Hook
    folder: Path
    """Where its commands and skills lie."""
    opening_hooks: dict[str, list[Hook]]


class _Arming:
    """Runs a hook's own tools on a stage, as its client and the model would."""

    def __init__(self, stage: Stage, setup: ProbeSetup, kit: Toolkit, start: Start) -> None:
        self._stage, self._setup, self._start = stage, setup, start
        self._opening_hooks = kit.opening_hooks
        self.transcript = setup.host.folders.transcript_path(stage.session, stage.scratch.places)
        self._variables = {
            "CLAUDE_PLUGIN_ROOT": str(as_a_hook_sees(kit.folder, setup, stage.view)),
            "CLAUDE_SKILL_DIR": str(as_a_hook_sees(start.path.parent, setup, stage.view)),
            "CLAUDE_SESSION_ID": stage.session,
            "CLAUDE_ENV_FILE": str(stage.scratch.folder / "session-env"),
            **{f"GIT_{who}_{what}": "probe" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
            **stage.launches[0].env,
        }
        Path(self._variables["CLAUDE_ENV_FILE"]).touch()
        self._before = self._stamps()

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        view, stamps = self._stage.view, {}
        for folder in state_folders(self._stage.scratch).values():
            for path in view.writable_files(folder):
                if os.path.lexists(view.reach(path)):
                    status = view.reach(path).lstat()
                    stamps[path] = (status.st_mode, status.st_size, status.st_mtime_ns)
        return stamps

    def written(self) -> Files:
        """The text files, links and empty folders that have been written since the stage was set."""
        files: Files = {}
        for path, stamp in sorted(self._stamps().items()):
            mode, size, _ = stamp
            name = as_in_a_dialect(path, self._stage)
            if not name or stamp == self._before.get(path) or len(files) == _MOST_FILES:
                continue
            # The sandbox makes folders in /tmp to mount others on.
            if stat.S_ISDIR(mode) and path not in self._before and not name.startswith(TEMPORARY):
                files[f"{name}/"] = ""
            elif stat.S_ISLNK(mode):
                files[f"{name}@"] = os.readlink(self._stage.view.reach(path))
            elif stat.S_ISREG(mode) and size <= _LARGEST_FILE:
                text = (self._stage.view.read(path) or b"").decode(errors="replace")
                if "\0" not in text:
                    files[name] = text
        return files

    def _run(self, text: str, stdin: str = "", arguments: str = "") -> HookExit:
        stage, variables = self._stage, self._variables | {"ARGUMENTS": arguments}
        # The client puts these into the text itself, so they work between single quotes too.
        text = re.sub(r"\$\{(CLAUDE_\w+)\}|\$(ARGUMENTS)\b", lambda it: variables.get(it[1] or it[2], it[0]), text)
        shell = under_bash(f'. "$CLAUDE_ENV_FILE"\n{text}', variables)
        launch = stage.launches[0]._replace(
            argv=[*shell, self._start.name, *shlex.split(arguments)], env=variables, timeout=self._setup.limit
        )
        places = stage.scratch.places
        return run_hook(launch, stage.wrapper, places.project, stage.scratch.folder, stdin, self._setup.limit).result

    def fire(self, event: str, **fields: object) -> None:
        """Run the hooks that are registered for an event beside the Stop hook."""
        session = {"session_id": self._stage.session, "transcript_path": str(self.transcript)}
        payload = {**session, "cwd": str(self._stage.scratch.places.project), "hook_event_name": event, **fields}
        for hook in self._opening_hooks.get(event, ()):
            self._run(hook.command_line, json.dumps(payload))

    def type_command(self, arguments: str, at_first: Files) -> tuple[str, bool]:
        """Take the command's steps until a loop is armed. Returns their output, and whether that is exact.

        `at_first` is what had been written before.
        """
        start, output, is_exact = self._start, "", True

        def new_texts() -> list[str]:
            return [text for name, text in self.written().items() if text and at_first.get(name) != text]

        for step in (step for step in start.steps if step.is_automatic):
            done = self._run(step.text, arguments=arguments)
            output, is_exact = output + done.stdout, is_exact and not done.exit_code
        self.fire("UserPromptSubmit", prompt=f"/{start.name} {arguments}".strip())
        for step in [step for step in start.steps if not step.is_automatic][:_MOST_STEPS]:
            before = new_texts()
            # Later steps belong to the loop's rounds, and one of them may end it.
            if any(_SPEAKS_OF_A_LOOP.search(text) for text in before):
                break
            done = self._run(step.text, arguments=arguments)
            if new_texts() != before:
                output, is_exact = output + done.stdout, is_exact and not done.exit_code and not step.has_blanks
            self._after_call(step.text.replace("$ARGUMENTS", arguments), done.stdout)
        # The agent's first call is where some hooks claim the loop for their session.
        self._after_call("ls", "")
        return output, is_exact

    def _after_call(self, command: str, output: str) -> None:
        self.fire("PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_response={"stdout": output})


def _own_loop(setup: ProbeSetup, kit: Toolkit, plain: Shape, start: Start, arguments: str) -> OwnLoop | None:
    idle = plain.without_a_loop()
    with staged(setup, (kit.hook,), idle, MARKDOWN) as stage:
        project = stage.scratch.places.project
        arming = _Arming(stage, setup, kit, start)
        setup.host.rules.conversation(stage.session, stage.scratch.places, stage.fill).write("whole")
        for name in PLAN_FILES.values():
            if name in arguments or any(name in step.text for step in start.steps):
                stage.view.write(project / name, task_list(name, ("userStories", "tasks")).encode())
        arming.fire("SessionStart", source="startup")
        arming.fire("UserPromptSubmit", prompt="Hello.")
        at_first = arming.written()
        output, is_exact = arming.type_command(arguments, at_first)
        files = arming.written()
        if all(name.endswith("/") or at_first.get(name) == text for name, text in files.items()):
            return None
        trace = traced_on(stage, setup, kit.hook, idle._replace(instruction=f"/{start.name} {arguments}\n{output}"))
        spellings = {"transcript": str(arming.transcript), "session": stage.session, "project": str(project)}
        spellings["short_session"] = stage.session[:SHORT_SESSION]
        after = arming.written()
    numbers, numbers_after = numbers_of(files), numbers_of(after)
    counter = counter_among(numbers, numbers_after)
    first_count = numbers.get(counter, 0) if counter else 1
    return OwnLoop(
        start=start,
        files=files,
        after=after,
        output=output,
        trace=trace,
        is_exact=is_exact,
        spellings=spellings,
        counter=counter,
        first_count=first_count,
        has_counted=counter is not None and numbers_after.get(counter) == first_count + 1,
    )


def own_loops(setup: ProbeSetup, kit: Toolkit, plain: Shape, start: Start) -> Iterator[OwnLoop]:
    """What a command leaves, with each list of arguments for which it writes anything."""
    if not start.steps and "UserPromptSubmit" not in kit.opening_hooks:
        return
    lists = start.argument_lists()
    takes_arguments = any(re.search(r"ARGUMENTS|\$[1@*]", step.text) for step in start.steps)
    deadline = time.monotonic() + setup.limit
    for arguments in lists if takes_arguments else lists[:1]:
        # A command that runs the whole loop itself would cost the limit for each list.
        if time.monotonic() > deadline:
            return
        if loop := _own_loop(setup, kit, plain, start, arguments):
            yield loop
