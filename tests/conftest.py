import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from ralph_check.sandbox.overlay import guarded, succeeds
from tests.support import commands, forks, outside
from tests.support.isolation import clean_environment

_CHECKS = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=_CHECKS
)
settings.register_profile("fuzz", database=None, deadline=None, max_examples=8_000, suppress_health_check=_CHECKS)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def fork_server(tmp_path_factory):
    forks.start_server(clean_environment(tmp_path_factory.mktemp("forks")))
    forks.is_allowed = True
    # The collected tests stay to the end, and every collection of garbage would go through them again.
    gc.freeze()


@pytest.fixture(autouse=True)
def project(tmp_path_factory, monkeypatch):
    """Every test runs in an empty project, with a temporary HOME, configuration and managed settings."""
    folder = tmp_path_factory.mktemp("t").resolve()
    environment = clean_environment(folder)
    for name in [name for name in os.environ if not name.startswith("PYTEST_CURRENT")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    (folder / "project").mkdir()
    monkeypatch.chdir(folder / "project")
    return folder / "project"


@pytest.fixture
def config(project):
    return project.parent / "home/.claude"


@pytest.fixture
def confined():
    outside.bubblewrap()


@pytest.fixture
def unconfined(project, monkeypatch):
    """A machine whose bubblewrap does not work."""
    monkeypatch.setenv("RALPH_TEST_UNCONFINED", "1")
    broken = commands.write(project.parent / "bin/bwrap", "#!/bin/sh\nexit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{broken.parent}:{os.environ['PATH']}")


@pytest.fixture
def hooked(project):
    """Our own hook, installed."""
    return commands.install_hook(project)


@pytest.fixture(params=["confined", "unconfined"])
def either_way(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def without_overlays(project, confined, monkeypatch):
    """A machine where bubblewrap works, and nothing else may make a namespace."""
    denied = commands.write(project.parent / "bin/unshare", "#!/bin/sh\nexit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{denied.parent}:{os.environ['PATH']}")


@pytest.fixture
def with_namespaces():
    if outside.IMITATES_MACOS:
        pytest.skip("macOS has no namespaces")
    outside.require(succeeds(guarded([], [])), "the right to make a mount namespace")


@pytest.fixture
def without_namespaces(project, unconfined):
    """A machine where nothing may make a namespace, as in a container, or on Ubuntu 24.04."""
    commands.write(project.parent / "bin/unshare", "#!/bin/sh\nexit 1\n", 0o755)


@pytest.fixture(params=["with_namespaces", "without_namespaces"])
def any_machine(request):
    """Each way in which a workspace can be made. Returns whether it can refuse a write to the user's folders."""
    request.getfixturevalue(request.param)
    return request.param == "with_namespaces"


@pytest.fixture(params=["confined", "without_overlays", "unconfined"])
def any_view(request):
    """Each way in which a project can be shown to a hook."""
    request.getfixturevalue(request.param)
