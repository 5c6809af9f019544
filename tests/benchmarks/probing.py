"""The probe's speed: against the first release, in a large project, and when it has to learn a dialect."""

import contextlib
import shutil
import statistics
import sys
import time
from pathlib import Path

from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.system.project import Project
from tests.benchmarks.timing import Ratio, medians, timed
from tests.support import commands, hooks, outside
from tests.support.commands import commit_all, write

FIRST_RELEASE = "4ed6aab"
_PROBE = f"{sys.executable} -P -m ralph_check"


def _probe_in(folder, exits=(0,), **options):
    return timed(f"cd {folder} && {_PROBE} probe", exits=exits, **options)


def first_release(commit=FIRST_RELEASE):
    """Install an earlier release beside the project. Returns the folder to import it from."""
    old = Path("../released").resolve()
    commands.git("clone", "-q", outside.REPOSITORY, old / "source")
    commands.git("-C", old / "source", "checkout", "-q", commit)
    install = ["pip", "install", "-q", "--no-deps", "--target", old / "installed", old / "source"]
    commands.run(sys.executable, "-m", *install, env=outside.PIP_VARIABLES, check=True)
    return old / "installed"


def released():
    probes = []
    for name, env in (("now", {}), ("then", {"PYTHONPATH": str(first_release())})):
        Path(name).mkdir()
        timed(f"cd {name} && {_PROBE} install", env=env)()
        probes.append(_probe_in(name, env=env))
    yield Ratio(f"probe of our hook / the same at {FIRST_RELEASE}", *medians(*probes, rounds=7), 0.75)


def large():
    for name, count in (("large", 50_000), ("empty", 0)):
        Path(name).mkdir()
        with contextlib.chdir(name):
            for n in range(count):
                write(f"d{n % 500}/f{n}.txt", str(n))
            commit_all()
            commands.install_hook()
    yield Ratio(
        "probe of our hook among 50,000 files / none", *medians(_probe_in("large"), _probe_in("empty"), rounds=5), 1.5
    )
    for name in ("large", "empty"):
        with contextlib.chdir(name):
            commands.cli("uninstall")
            hooks.register(hooks.renamed_sound_hook())
    yield Ratio(
        "probe of a fork among 50,000 files / none", *medians(_probe_in("large"), _probe_in("empty"), rounds=5), 1.5
    )


def _plain_turn():
    """The milliseconds until a hook's plain turn is judged, and those of that replay."""
    started = time.perf_counter()
    with Suite(Project.at(Path.cwd()), ProbeOptions(shapes=("text_turn",))) as suite:
        (hook,) = suite.run(suite.cases).loop_hooks
    return (time.perf_counter() - started) * 1000, hook.results[0].replayed.seconds * 1000


def learning_in_replays():
    """What the one hook here costs more when its dialect is not known, in replays of its plain turn."""
    unknown = [_plain_turn() for _ in range(5)]
    commands.cli("probe", "--shape=text_turn", "--save-dialects")
    known = [_plain_turn() for _ in range(5)]
    shutil.rmtree(".ralph-check")
    added = statistics.median(total for total, _ in unknown) - statistics.median(total for total, _ in known)
    return added / statistics.median(replay for _, replay in known)


def learning():
    kinds = [
        hooks.renamed_sound_hook,
        hooks.shell_hook,
        lambda: hooks.shell_hook(before="[ -f .again/on ] || exit 0"),
        lambda: hooks.shell_hook(checks='mode=$(field mode)\n[ "$mode" != "auto" ] && exit 0'),
        lambda: f"{outside.program('node')} {write('.claude/again.mjs', hooks.NODE)}",
    ]
    costs = []
    for make in kinds:
        hooks.register(make())
        costs.append(learning_in_replays())
    yield Ratio("learning a dialect / one replay, median of 5 hooks", statistics.median(costs), 1, 10, "")
