"""The `pytest11` entry module. Every pytest run loads it, so it holds little but options, markers and fixtures."""

import os
import sys
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from ralph_check.option_table import MODES, OPTIONS

if TYPE_CHECKING:
    from ralph_check.pytest_plugin.fixture import Replay, ShapeCase


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add an option `--ralph-x` for each mode, and for each option `--x` of its command."""
    add = parser.getgroup("ralph-check").addoption
    for mode, text in MODES.items():
        add(f"--ralph-{mode}", action="store_true", help=text)
    for name, option in OPTIONS.items():
        text = f"{option.help} Modes: {', '.join(option.modes)}."
        if option.value:
            add(f"--ralph-{name}", action="append" if option.repeats else "store", metavar=option.value, help=text)
        else:
            add(f"--ralph-{name}", action="store_true", help=text)
    add("--ralph-json", metavar="FILE", help="Write the result of any mode to this file too, as one JSON object.")


def pytest_configure(config: pytest.Config) -> None:
    """Register the markers. The first does nothing outside a run of ours."""
    config.addinivalue_line("markers", "ralph_story(id, criterion=None): binds a test to a story, for ralph-check")
    config.addinivalue_line("markers", "ralph_shapes(*names, required=None, host=None): narrows ralph_shape")
    # Where the user's command has replaced PYTHONPATH, the reporter was not loaded through it.
    is_inside_a_test = "PYTEST_CURRENT_TEST" in os.environ or "RALPH_CHECK_IN_TEST" in os.environ
    is_asked = "RALPH_CHECK_REPORTS" in os.environ and not is_inside_a_test
    if is_asked and not config.pluginmanager.has_plugin("ralph_check_reporter"):
        config.pluginmanager.import_plugin("ralph_check.test_runners.injected.python.ralph_check_reporter")


class _ModeRanError(Exception):
    """One of our modes has run, in place of the session that pytest was about to start."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    """Run the mode that was asked for, if one was, before any conftest file or other plugin has had a say."""
    typed = list(map(str, early_config.invocation_params.args))
    has_mode = any(getattr(early_config.known_args_namespace, f"ralph_{mode}") for mode in MODES)
    if (has_mode or any(each.startswith("--ralph-") for each in typed)) and not {"-h", "--help"} & set(args):
        if sys.platform == "win32":
            raise pytest.UsageError("ralph-check needs Linux or macOS; on Windows, run it in WSL")
        # pytest would rewrite the assertions of every module of ours, which is slow and of no use.
        finders = sys.meta_path[:]
        sys.meta_path[:] = [each for each in finders if type(each).__name__ != "AssertionRewritingHook"]
        try:
            from ralph_check.pytest_plugin.inner_session import run_in_place_of

            run_in_place_of(early_config, args, typed)
        finally:
            sys.meta_path[:] = finders
        raise _ModeRanError
    return (yield)


# An exception is the only way to skip the other plugins' hooks, and it must not reach whoever called `pytest.main`.
# pytest registers these two in the order of their names, and calls the later one first.
@pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_load_initial_conftests")
def pytest_load_initial_conftests_unless_a_mode_ran() -> Generator[None, object, object]:
    """Let pytest go on to its exit once a mode has run."""
    try:
        return (yield)
    except _ModeRanError:
        return []


@pytest.fixture
def ralph_replay(request: pytest.FixtureRequest) -> "Callable[..., Replay]":
    """`ralph_replay(hook, shape, host=None)` plays one shape against a plugin folder, a script or `sample:NAME`."""
    from ralph_check.pytest_plugin.fixture import replayer

    return replayer(request.config.rootpath)


@pytest.fixture
def ralph_shape(request: pytest.FixtureRequest) -> "ShapeCase":
    """Runs a test once for each shape. The marker `ralph_shapes` narrows them, or names another host."""
    shape: ShapeCase = request.param
    return shape


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Give `ralph_shape` its parameters."""
    if "ralph_shape" in metafunc.fixturenames:
        from ralph_check.pytest_plugin.fixture import parametrise_over_shapes

        parametrise_over_shapes(metafunc)
