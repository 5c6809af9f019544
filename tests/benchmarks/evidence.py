"""What judging a story costs. `ratios` runs these."""

import os
import statistics
import time
from pathlib import Path
from unittest import mock

from ralph_check.tree.workspace import UNCONFINED_VARIABLE, Workspace
from tests.benchmarks.probing import first_release
from tests.benchmarks.timing import Ratio, medians, timed
from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, git, mark, write
from tests.support.isolation import isolated_project
from tests.support.library import DOUBLE, HONEST, PYTEST, WEAKENED, check_file, hook_stop, library, write_all

_ROUNDS = 5
_LAST_RELEASE = "84dad7a"


def _judge(number, edits_earlier_test):
    """Build one story honestly, and return the milliseconds of the stop that judges it."""
    functions = "".join(f"def f{each}():\n    return {each}\n" for each in range(1, number + 1))
    write("calc.py", DOUBLE + functions)
    write(f"tests/test_f{number}.py", check_file("f", f"calc.f{number}() == {number}"))
    if edits_earlier_test:
        write("tests/test_double.py", check_file("double", f"calc.double({number}) == {2 * number}"))
    mark(number)
    commit_all()
    started = time.perf_counter()
    hook_stop()
    elapsed = (time.perf_counter() - started) * 1000
    assert cli_json("status")["evidence"]["stories"][number - 1]["grade"] == "tested"
    return elapsed


def _stories(files, verify, edits_earlier_test):
    """The median milliseconds of a judgement, and of a plain run of the verify command."""
    with isolated_project():
        # Or git would pack a large first commit in the background, while we measure.
        git("config", "--global", "gc.autoDetach", "false")
        library(files, stories=_ROUNDS + 1, verify=verify)
        arm_unprobed()
        rounds = [(_judge(number, edits_earlier_test), timed(verify)()) for number in range(1, _ROUNDS + 1)]
        return [statistics.median(column) for column in zip(*rounds, strict=True)]


def _suite(count, body):
    test = f"import time, pytest\n@pytest.mark.parametrize('n', range(100))\ndef test_it(n):\n    {body}\n"
    return {f"tests/test_many{n}.py": test for n in range(count // 100)}


def story():
    suite = _suite(500, "time.sleep(0.005)")
    # With no report, the control and both runs on the earlier code are of the whole suite.
    for name, verify, target in (
        ("with a report", PYTEST, 2.5),
        ("with no report", f"env -i PATH=$PATH {PYTEST}", 4.5),
    ):
        yield Ratio(f"story / one verify run, {name}", *_stories(suite, verify, False), target)
        yield Ratio(f"story that edits a test / one verify run, {name}", *_stories(suite, verify, True), target + 1)


def _judgement_among_files(count):
    return _stories(_many_files(count), f"{PYTEST} tests", True)[0]


def _own_share_among_tests(count):
    """The report comes from a script that takes no time, so that all of the time is ours."""
    cases = "".join(f"<testcase classname='app.Suite{n % 100}' name='case {n}'/>" for n in range(count))
    verify = "cp report.in report.xml"
    with isolated_project():
        files = {"report.in": f"<testsuite>{cases}</testsuite>"}
        library(files, "junit = 'report.xml'", stories=_ROUNDS + 2, verify=verify)
        arm_unprobed()
        numbers = iter(range(1, _ROUNDS + 2))

        def judge():
            number = next(numbers)
            write("calc.py", f"{DOUBLE}# {number}\n")
            write("tests/test_double.py", check_file("double", number))
            mark(number)
            started = time.perf_counter()
            assert f"US-{number + 1} " in hook_stop()["systemMessage"]
            return (time.perf_counter() - started) * 1000

        return medians(judge, rounds=_ROUNDS)[0]


def growth():
    yield Ratio("story among 50,000 / 5,000 files", *map(_judgement_among_files, (50_000, 5_000)), 10)
    yield Ratio("our share of a story among 20,000 / 2,000 tests", *map(_own_share_among_tests, (20_000, 2_000)), 10)


def _many_files(count=50_000):
    return {f"d{n % 500}/f{n}.txt": str(n) for n in range(count)}


def _own_share_of_second_story(variables):
    """The verify command takes no time, so that all of the time is ours. The story edits an earlier test."""
    with isolated_project(), mock.patch.dict(os.environ, variables):
        git("config", "--global", "gc.autoDetach", "false")
        checks = {"check.sh": "for each in tests/*.sh; do sh $each || exit; done\n", "tests/0.sh": "true\n"}
        library(_many_files() | checks, stories=3, verify="sh check.sh", base={})
        arm_unprobed()
        for number in (1, 2):
            write(f"feature{number}.txt", "built")
            write(f"tests/{number}.sh", f"[ -e feature{number}.txt ] # assert\n")
            write("tests/0.sh", f"true {number}\n")
            mark(number)
            commit_all()
            started = time.perf_counter()
            hook_stop()
            elapsed = (time.perf_counter() - started) * 1000
        assert [each["grade"] for each in cli_json("status")["evidence"]["stories"]] == ["tested", "tested"]
        return elapsed


def second_story():
    then = _own_share_of_second_story({"PYTHONPATH": str(first_release(_LAST_RELEASE))})
    for name, variables in (("overlay", {}), ("copy", {UNCONFINED_VARIABLE: "1"})):
        title = f"second story among 50,000 files, {name} / {_LAST_RELEASE}"
        yield Ratio(title, _own_share_of_second_story(variables), then, 0.25)


def _runs_of_an_unrelated_test(work, claims, stories, variables):
    with isolated_project() as project, mock.patch.dict(os.environ, variables):
        counter = write(project.parent / "counter", "")
        counted = f"def test_counted():\n    open({str(counter)!r}, 'a').write('x')\n"
        library({"tests/test_counted.py": counted}, stories=stories)
        arm_unprobed()
        counter.write_text("")
        write_all(work)
        for _ in range(claims):
            assert cli("mark-complete", "US-1").returncode == 0
            commit_all()
            hook_stop()
        assert cli_json("status")["evidence"]["stories"]
        return len(counter.read_text())


def suite_runs():
    """Under the hook with mark-complete. The target is two runs, so it is given as a share of the baseline's."""
    old = {"PYTHONPATH": str(first_release(_LAST_RELEASE))}
    for name, work, claims in (("a feature", HONEST, 1), ("a changed test, claimed twice", WEAKENED, 2)):
        for place, stories in (("", 2), (", last", 1)):
            now, then = (_runs_of_an_unrelated_test(work, claims, stories, each) for each in ({}, old))
            yield Ratio(f"runs for {name}{place} / {_LAST_RELEASE}", now, then, 2 / then, "")


def workspaces():
    """Why a trial takes an overlay where it can, and why a copy is kept for the whole run."""
    library(_many_files(), base={})
    source, scratch = Workspace.of_checkout(Path.cwd()), Path.cwd().parent

    def overlay():
        with source.overlay(scratch / "layers"):
            return

    def milliseconds(action):
        started = time.perf_counter()
        action()
        return (time.perf_counter() - started) * 1000

    first, again = (milliseconds(lambda: source.copy_files(scratch / "copies/project")) for _ in range(2))
    yield Ratio("an overlay of 50,000 files / a first copy", milliseconds(overlay), first, 0.25)
    yield Ratio("bringing that copy up to date / a first copy", again, first, 0.5)
