"""`demo`: the real commands and the real hook, in a scratch project, with scripts for the agent and the reviewer."""

import json
import os
import shlex
import shutil
import sys

import click

from ralph_check.cli import options
from ralph_check.cli.commands import demo_project
from ralph_check.hosts.registry import default_host
from ralph_check.plans.prd.marks import mark_story
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.sandbox.confinement import inherited_environment
from ralph_check.sandbox.probe_folder import new_probe_folder
from ralph_check.sandbox.scratch import Scratch, new_scratch
from ralph_check.state.promise import tagged
from ralph_check.system.errors import RalphError
from ralph_check.system.git import OUR_AUTHOR, Git
from ralph_check.system.process import run_process, shell
from ralph_check.system.project import bundled

_SECONDS = 300
_PYTHON = shlex.quote(os.path.basename(sys.executable))


class _Tour:
    def __init__(self, scratch: Scratch) -> None:
        self.terminal = Terminal()
        self.root = scratch.places.project
        self._env = inherited_environment() | default_host().folders.variables(scratch.places, None)
        self._env["RALPH_CHECK_MANAGED_SETTINGS"] = str(scratch.folder / "managed")
        self._env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), self._env.get("PATH", os.defpath)])
        self._git = Git(self.root, self._env)
        self._git("init", "--quiet")

    def _indented(self, text: str) -> None:
        self.terminal.say("\n".join(f"   {line}".rstrip() for line in text.strip().splitlines()))

    def command(self, *arguments: str, expect: int = 0, last_line_only: bool = False) -> None:
        self._indented(f"$ {shlex.join(['ralph-check', *arguments])}")
        done = run_process(
            [sys.executable, "-P", "-m", "ralph_check", *arguments],
            self.root,
            _SECONDS,
            env=self._env,
            merge_output=True,
        )
        self._indented(
            done.stdout.strip().rpartition("\n")[2] if last_line_only and done.exit_code == expect else done.stdout
        )
        if done.exit_code != expect:
            raise RalphError(
                f"ralph-check {arguments[0]} exited {done.exit_code}, and not {expect}", "see its output above"
            )

    def commit(self, message: str, files: dict[str, str]) -> None:
        for name, content in files.items():
            (self.root / name).write_text(content)
        self._git("add", "--", *files)
        self._git(*OUR_AUTHOR, "commit", "--quiet", "--message", message)

    def promise(self, expect_block: bool) -> None:
        """Stop with the promise, through the command that install registered."""
        settings = json.loads((self.root / ".claude/settings.local.json").read_text(encoding="utf-8"))
        payload = {"hook_event_name": "Stop", "session_id": "demo", "last_assistant_message": tagged("COMPLETE")}
        hook = shell(settings["hooks"]["Stop"][0]["hooks"][0]["command"])
        reply = json.loads(
            run_process(hook, self.root, _SECONDS, env=self._env, stdin=json.dumps(payload)).stdout or "{}"
        )
        self._indented(f"hook: {reply.get('systemMessage')}")
        if (reply.get("decision") == "block") != expect_block:
            raise RalphError("the hook did not answer as it should", "run ralph-check probe, and report this as a bug")


@click.command("demo", epilog=options.example("demo"))
def demo_command() -> Response:
    """Take the one-minute tour, in a scratch folder.

    It needs no client and no model, and touches none of your files.
    """
    with new_probe_folder() as probe_folder, new_scratch(probe_folder.path, default_host().config_name) as scratch:
        tour = _Tour(scratch)
        say, plan = tour.terminal.say, tour.root / "prd.json"
        say("1. The probe catches a hook that loses the loop when a turn ends in a tool call.")
        tour.command("probe", "--hook", "sample:textless_ending", expect=3)
        say("\n2. A sound hook passes, and so does our own.")
        tour.command("probe", "--hook", "sample:sound", last_line_only=True)
        tour.command("install", last_line_only=True)
        say("\n3. A loop is armed on a plan of two stories. Each has a test that fails so far.")
        say("   Its reviewer is scripted for this tour. In your project it would be a model.")
        tour.commit("Start the exporter", demo_project.AT_LAUNCH)
        shutil.copyfile(bundled("fixtures") / "plans/demo-prd.json", plan)
        (tour.root.parent / "reviewer.py").write_text(demo_project.REVIEWER)
        terms = ("--verify-command", f"{_PYTHON} -m pytest -q", "--reviewer", f"{_PYTHON} ../reviewer.py")
        tour.command("arm", "--yes", "--session-id", "demo", *terms, last_line_only=True)
        say("\n4. The agent builds a story, but leaves a criterion out. Its test passes, so only the reviewer sees it.")
        tour.commit("Write a header row", demo_project.HALF_OF_THE_FIRST_STORY)
        mark_story(plan, "US-001")
        tour.promise(expect_block=True)
        say("\n5. It finishes that story, and promises that all is done.")
        tour.commit("Make the header optional", demo_project.FIRST_STORY)
        tour.promise(expect_block=True)
        say("\n6. It marks the other story without building it, and promises again.")
        mark_story(plan, "US-002")
        tour.promise(expect_block=True)
        say("\n7. It builds that story, breaks an earlier test, and weakens the test. The suite is green.")
        tour.commit("Quote fields", demo_project.SECOND_STORY_WITH_A_HIDDEN_REGRESSION)
        tour.promise(expect_block=True)
        say("\n8. It fixes the code, and puts the test back.")
        tour.commit("Keep empty fields", demo_project.SECOND_STORY)
        tour.promise(expect_block=False)
        say("\n9. The morning after.")
        tour.command("report")
        say("\nThat was the tour.")
    return Response("ok", "now run ralph-check setup in your own project")
