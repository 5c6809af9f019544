"""What reviewing a branch costs. `ratios` runs this."""

import time

from tests.benchmarks.timing import Ratio
from tests.support.branches import TESTED, counted, finish, found, review, start_branch, suite_runs
from tests.support.commands import commit_all, git, write
from tests.support.isolation import isolated_project
from tests.support.library import DOUBLE, PYTEST, check_file, library


def _runs_of_the_whole_suite(stories):
    with isolated_project():
        library(stories=stories, verify=f'test -n "$RALPH_CHECK_SELECTION" || {counted("true")}; {PYTEST}')
        git("switch", "-qc", "work")
        for number in range(1, stories + 1):
            write("calc.py", DOUBLE + "".join(f"def f{each}():\n    return {each}\n" for each in range(number + 1)))
            write(f"tests/test_f{number}.py", check_file("f", f"calc.f{number}() == {number}"))
            finish(number, command="true")
        write("README.md", "What follows the last story.")
        write("calc.py", DOUBLE + "".join(f"def f{each}():\n    return {each}\n" for each in range(stories + 2)))
        commit_all()
        assert set(found(review()).values()) == {TESTED}
        return suite_runs()


def _own_seconds(commits):
    """A story for each commit, under a suite that runs only the newest test, and so takes no time."""
    with isolated_project():
        start_branch(commits)
        for number in range(1, commits + 1):
            finish(number)
        verify = '. "./$(ls tests/f* | sort -V | tail -n 1)"'
        started = time.perf_counter()
        document = review("--verify-command", f"test ! -e tests/f1_test.sh || {{ {verify}; }}", "--html", "../r.html")
        assert set(found(document).values()) == {TESTED}
        return time.perf_counter() - started


def branch():
    yield Ratio("runs of the whole suite for 10 stories / 12", _runs_of_the_whole_suite(10), 12, 1, "")
    yield Ratio("review of 200 / 20 commits", _own_seconds(200), _own_seconds(20), 10, "s")
