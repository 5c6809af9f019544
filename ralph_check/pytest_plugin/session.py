"""A clean inner pytest session, which the user's conftest files, addopts and plugins cannot reach."""

import importlib
import os
from collections.abc import Generator

import pytest

from ralph_check.pytest_plugin import entry
from ralph_check.pytest_plugin.mode import Check, Mode
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic

_PLAN = "scope prd dpm story-filter verify-command"
_LOOP = f"{_PLAN} request request-file max-iterations completion-promise run hook"
_PROBE = "hook strict all-hooks live client hook-timeout"
# Each mode's command, its class, and the options that it takes besides --ralph-json.
_MODES = {
    "probe": ("probe", "probing.ProbeMode", f"{_PROBE} shape html"),
    "gate": ("gate", "probing.GateMode", f"{_PROBE} {_LOOP}"),
    "complete": ("check", "completing.CompleteMode", _PLAN),
    "prompts": ("prompt", "prompting.PromptsMode", _LOOP),
}
_UNUSED_PLUGINS = (
    "cacheprovider",
    "stepwise",
    "doctest",
    "unittest",
    "logging",
    "faulthandler",
    "tmpdir",
    "pastebin",
    "legacypath",
)


class _Inner:
    """The plugin of the inner session. The verdict comes from what it records, never from pytest's status."""

    def __init__(self, name: str, environment: dict[str, str], counts_only: bool) -> None:
        self._name = name
        self._environment = environment
        self._counts_only = counts_only
        self._collected = 0
        self._ran: list[pytest.Item] = []
        self.mode: Mode | None = None
        self.error: BaseException | None = None

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        entry.pytest_addoption(parser)

    def pytest_configure(self, config: pytest.Config) -> None:
        # No path is ever collected, so a plain argument that is not one can only be part of the scope.
        if "scope" in _MODES[self._name][2]:
            words = [each for each in config.option.file_or_dir if not os.path.exists(each)]
            config.option.ralph_scope = [*(config.option.ralph_scope or ()), *words]
            config.args = [os.getcwd()]
        # pytest has read them by now, and a verify command may be the user's own suite.
        os.environ.update(self._environment)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        items: list[pytest.Item | pytest.Collector] = []
        try:
            module, _, name = _MODES[self._name][1].partition(".")
            self.mode = mode = getattr(importlib.import_module(f"ralph_check.pytest_plugin.{module}"), name)(collector)
            items += mode.collect()
        except Exception as error:
            self.error = error
        self._collected = len(items)
        return pytest.CollectReport(collector.nodeid, "passed", None, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if self.mode and not self.error and not session.config.option.collectonly:
            self.mode.begin(session.items)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call":
            self._ran.append(item)
            if isinstance(item, Check) and item.judged and item.judged.seconds is not None:
                # pytest timed only the wait for a replay that ran on another thread.
                report.duration = item.judged.seconds
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, tuple[str, str, object], tuple[str, str, object]]:
        category, letter, word = yield
        return (category, "", "") if self._counts_only else (category, letter, word)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.error = excinfo.value

    def response(self) -> Response:
        if self.error:
            raise self.error
        if self.mode is None:
            raise RalphError(
                "pytest refused the command line", "see its message above; only pytest's own options apply"
            )
        return self.mode.conclude(self._ran, len(self._ran) == self._collected)


def _chosen_mode(typed: list[str]) -> str:
    given = {each.partition("=")[0].removeprefix("--ralph-") for each in typed if each.startswith("--ralph-")}
    modes = [mode for mode in _MODES if mode in given]
    if len(modes) != 1:
        remedy = f"type exactly one of {', '.join(f'--ralph-{mode}' for mode in _MODES)}, and put none in addopts"
        raise RalphError(f"{len(modes)} modes were typed", remedy)
    if stray := given - {modes[0], "json", *_MODES[modes[0]][2].split()}:
        raise RalphError(f"--ralph-{min(stray)} does not apply to --ralph-{modes[0]}", "leave it out")
    return modes[0]


def _run(name: str, typed: list[str]) -> Response:
    environment = {key: os.environ.pop(key) for key in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS") if key in os.environ}
    # The check's output is read by a model, so it has no room for a letter per story.
    counts_only = name == "complete" and not any(each.startswith(("-v", "--verbose", "--co")) for each in typed)
    plugin = _Inner(name, environment, counts_only)
    defaults = ["--tb=no", "-rN", "--no-header", *(["-q"] if counts_only and "-q" not in typed else [])]
    fixed = [
        "-c",
        os.devnull,
        f"--rootdir={os.getcwd()}",
        "--noconftest",
        "--disable-plugin-autoload",
        "--assert=plain",
        "--capture=no",
    ]
    fixed += [f"-pno:{each}" for each in _UNUSED_PLUGINS] + (
        ["-p", "syrupy", "--no-summary"] if name == "prompts" else []
    )
    try:
        pytest.main([*defaults, *typed, *fixed], plugins=[plugin])
        return plugin.response()
    finally:
        if plugin.mode:
            plugin.mode.close()


def _json_file(typed: list[str]) -> str | None:
    words = [part for each in typed for part in (each.split("=", 1) if each.startswith("--ralph-json=") else [each])]
    return words[words.index("--ralph-json") + 1] if "--ralph-json" in words[:-1] else None


def run_inner_session(typed: list[str]) -> int:
    """Run the mode that was typed, print its report and its verdict, and return its exit code."""
    command = next((_MODES[mode][0] for mode in _MODES if f"--ralph-{mode}" in typed), "probe")
    try:
        response = _run(_chosen_mode(typed), typed)
    except (Exception, KeyboardInterrupt) as error:
        response = Response.of_error(command, error)
    try:
        if path := _json_file(typed):
            write_atomic(path, response.json() + "\n")
    except RalphError as error:
        response = Response.of_error(command, error)
    terminal = Terminal()
    terminal.say(response.text)
    if not response.verdict_in_text:
        terminal.conclude(response.verdict, response.action)
    return response.exit_code
