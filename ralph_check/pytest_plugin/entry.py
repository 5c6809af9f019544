"""The `pytest11` entry module. Every pytest run loads it, so it holds options, one hook and one fixture."""

import sys
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ralph_check.pytest_plugin.fixture import Replay

MODES = {
    "probe": "replay turn shapes against every installed Stop hook",
    "complete": "answer whether the plan is done",
    "prompts": "lint the assembled prompts and hold them against their snapshots",
    "gate": "probe, prompts and pre-flight together",
}
FLAGS = "strict all-hooks live"
LISTS = "hook shape scope verify-command"
VALUES = "client hook-timeout html json prd dpm story-filter request request-file max-iterations completion-promise run"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ralph-check").addoption
    for mode, text in MODES.items():
        add(f"--ralph-{mode}", action="store_true", help=text)
    for action, names in (("store_true", FLAGS), ("append", LISTS), ("store", VALUES)):
        for name in names.split():
            add(f"--ralph-{name}", action=action, help=f"as {name} for the ralph-check command")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    if any(each.startswith("--ralph-") for each in args) and not {"-h", "--help"} & set(args):
        if sys.platform == "win32":
            raise pytest.UsageError("ralph-check needs Linux or macOS; on Windows, run it in WSL")
        # pytest would rewrite the assertions of every module of ours, which is slow and of no use.
        sys.meta_path[:] = [each for each in sys.meta_path if type(each).__name__ != "AssertionRewritingHook"]
        from ralph_check.pytest_plugin.session import run_inner_session

        # Leaving here means that the user's conftest files are never loaded, and their tests never run.
        raise SystemExit(run_inner_session(list(map(str, early_config.invocation_params.args))))
    return (yield)


@pytest.fixture
def ralph_replay(request: pytest.FixtureRequest) -> "Callable[..., Replay]":
    """`ralph_replay(hook, shape)` plays one shape against a plugin folder, a script or `sample:NAME`."""
    from ralph_check.pytest_plugin.fixture import replayer

    return replayer(request.config.rootpath)
