"""A clean inner pytest session, which the user's conftest files, addopts and plugins cannot reach."""

import importlib
import os
from collections.abc import Generator, Sequence

import pytest

from ralph_check.pytest_plugin import entry
from ralph_check.pytest_plugin.arguments import ModeSpec, json_file, likeliest_mode, usage_error
from ralph_check.pytest_plugin.mode import ItemResult, Mode, ResultItem, new_item
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.vocabulary import Outcome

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


class _InnerSession:
    """The plugin of the inner session. The verdict comes from what it records, never from pytest's status."""

    def __init__(self, spec: ModeSpec, typed: list[str], environment: dict[str, str]) -> None:
        self._spec = spec
        self._environment = environment
        self._json_file = json_file(typed)
        self._collected = 0
        self._ran: list[pytest.Item] = []
        self._mode: Mode | None = None
        self._error: BaseException | None = usage_error(typed)
        self._response: Response | None = None
        # The check's output is read by a model, so it has no room for a letter per story.
        is_listing = any(each.startswith(("-v", "--verbose", "--co")) for each in typed)
        self.counts_only = spec.name == "complete" and not is_listing

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        entry.pytest_addoption(parser)

    def pytest_configure(self, config: pytest.Config) -> None:
        # No path is ever collected, so a plain argument that is not one can only be part of the scope.
        if "scope" in self._spec.options:
            words = [each for each in config.option.file_or_dir if not os.path.exists(each)]
            config.option.ralph_scope = [*(config.option.ralph_scope or ()), *words]
            config.args = [os.getcwd()]
        # pytest has read them by now, and a verify command may be the user's own suite.
        os.environ.update(self._environment)

    def _collect(self, session: pytest.Session) -> Sequence[pytest.Item]:
        if self._error:
            return []
        try:
            module = importlib.import_module(f"ralph_check.pytest_plugin.{self._spec.module}")
            mode: Mode = getattr(module, self._spec.class_name)(session)
            self._mode = mode
            return mode.collect()
        except Exception as error:
            self._error = error
            return []

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        items = self._collect(collector)
        self._collected = len(items)
        return pytest.CollectReport(collector.nodeid, "passed", None, list(items))

    def _begin(self, session: pytest.Session) -> None:
        if self._mode is None or self._error:
            return
        option = session.config.option
        is_whole = len(session.items) == self._collected and not (option.setuponly or option.setupplan)
        try:
            self._mode.begin(session.items, is_whole)
        except Exception as error:
            self._error = error
            session.items.clear()

    def _fail_on_the_verdict(self, session: pytest.Session, response: Response) -> None:
        """Add a failing item, so that a JUnit report of a failing verdict never shows no failure."""
        failure = ItemResult(Outcome.FAIL, f"{response.verdict}: {response.action}")
        item = new_item(session, "ralph-check", "verdict", lambda: failure)
        session.testscollected = len(self._ran) + 1
        session.ihook.pytest_runtest_protocol(item=item, nextitem=None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.option.collectonly:
            return (yield)
        self._begin(session)
        result = yield
        response = self.response()
        if response.exit_code and not session.testsfailed:
            self._fail_on_the_verdict(session, response)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call":
            self._ran.append(item)
            if isinstance(item, ResultItem) and item.result and item.result.seconds is not None:
                # pytest timed only the wait for a replay that ran on another thread.
                report.duration = item.result.seconds
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> Generator[None, tuple[str, str, object], tuple[str, str, object]]:
        category, letter, word = yield
        if word and getattr(report, "user_properties", None):
            word = f"{word} ({'; '.join(f'{name}: {text}' for name, text in report.user_properties)})"
        return (category, "", "") if self.counts_only else (category, letter, word)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = excinfo.value

    def _conclude(self) -> Response:
        if self._error:
            raise self._error
        if self._mode is None:
            raise RalphError(
                "pytest refused the command line", "see its message above; only pytest's own options apply"
            )
        return self._mode.conclude(self._ran, whole=len(self._ran) == self._collected)

    def _saved_as_json(self, response: Response) -> Response:
        try:
            if self._json_file:
                write_atomic(self._json_file, response.json() + "\n")
        except RalphError as error:
            return Response.of_error(self._spec.command, error)
        return response

    def response(self) -> Response:
        """The response, which is worked out and saved as JSON the first time that it is asked for."""
        if self._response is None:
            try:
                concluded = self._conclude()
            except (Exception, KeyboardInterrupt) as error:
                concluded = Response.of_error(self._spec.command, error)
            self._response = self._saved_as_json(concluded)
        return self._response

    def run(self, arguments: list[str]) -> Response:
        """Run the inner session to its end, whatever happens in it."""
        try:
            pytest.main(arguments, plugins=[self])
        except (Exception, KeyboardInterrupt) as error:
            self._error = error
        try:
            return self.response()
        finally:
            if self._mode:
                self._mode.close()


def _inner_arguments(spec: ModeSpec, typed: list[str], counts_only: bool) -> list[str]:
    """What was typed, after defaults that it may override and before the options that isolate the session."""
    defaults = ["--tb=no", "-rN", "--no-header"]
    if counts_only and "-q" not in typed:
        defaults.append("-q")
    fixed = ["-c", os.devnull, f"--rootdir={os.getcwd()}", "--noconftest", "--disable-plugin-autoload"]
    fixed += ["--assert=plain", "--capture=no", *(f"-pno:{each}" for each in _UNUSED_PLUGINS)]
    if spec.name == "prompts":
        fixed += ["-p", "syrupy", "--no-summary"]
    return [*defaults, *typed, *fixed]


def _run_mode(typed: list[str], strict: bool) -> Response:
    spec = likeliest_mode(typed)
    # Of our options in addopts, only this one counts, since it cannot turn a failure into a pass.
    if strict and "strict" in spec.options:
        typed = [*typed, "--ralph-strict"]
    environment = {key: os.environ.pop(key) for key in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS") if key in os.environ}
    plugin = _InnerSession(spec, typed, environment)
    try:
        return plugin.run(_inner_arguments(spec, typed, plugin.counts_only))
    finally:
        os.environ.update(environment)


class _Exit:
    """Ends the outer run with our code, where pytest would have started the user's session."""

    def __init__(self, code: int) -> None:
        self._code = code

    def pytest_cmdline_main(self) -> int:
        return self._code


def run_in_place_of(outer: pytest.Config, args: list[str], typed: list[str]) -> None:
    """Run the mode that was typed and print its verdict. The outer run then does nothing but return its code.

    `args` are the outer run's, with addopts. They are replaced, since only a conftest file may know some of them.
    """
    response = _run_mode(typed, strict=outer.known_args_namespace.ralph_strict)
    Terminal().respond(response)
    args[:] = [os.curdir]
    for other in outer.hook.pytest_cmdline_main.get_hookimpls():
        outer.pluginmanager.unregister(other.plugin)
    outer.pluginmanager.register(_Exit(response.exit_code))
