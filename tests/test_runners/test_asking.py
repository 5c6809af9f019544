"""Real runners give their results however they are started, and a command does what it does by hand."""

import sys
from pathlib import Path

import pytest

from ralph_check.evidence.commands.verify import Verifier
from tests.support import outside
from tests.support.commands import commit_all, run, write
from tests.support.languages import BASE, FEATURE, HONEST, LANGUAGES, ONE, THREE, TWO, Check, Module, add_to_path
from tests.support.library import PYTEST, TESTED, library, outcome, under_runner, write_all

pytestmark = pytest.mark.slow
EVERY_RUNNER = pytest.mark.parametrize("name", LANGUAGES)


def asked(command, selection=()):
    commit_all()
    return Verifier(Path.cwd(), 120).run(command, selection=selection)


def outcomes(result):
    return {name: str(test.outcome) for name, test in (result.report or {}).items()}


def passing(language, *functions, folder="", module="calc"):
    return {folder + language.test_id.format(module, each): "passed" for each in functions}


def inside(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def test_all_runners_in_one_command_behind_make_each_in_a_folder_with_a_space(provide):
    provide(*LANGUAGES)
    expected, recipe = {}, "test:\n"
    for name, language in LANGUAGES.items():
        write_all(inside(f"my {name}", language.files(BASE)))
        recipe += f"\tcd 'my {name}' && {language.command}\n"
        expected |= passing(language, "one", "two", folder=f"my {name}/")
    write("Makefile", recipe)
    result = asked("make test")
    assert (result.passed, outcomes(result)) == (True, expected), result.output


@EVERY_RUNNER
def test_a_failure_and_a_skip_are_told_apart_and_the_failure_has_its_message(provide, name):
    language = provide(name)
    write_all(language.files({"calc": Module(FEATURE, [Check("one", 111), Check("two", 2, is_skipped=True), THREE])}))
    result = asked(language.command)
    ids = [language.test_id.format("calc", each) for each in FEATURE]
    assert (result.passed, outcomes(result)) == (False, dict(zip(ids, ["failed", "skipped", "passed"], strict=True)))
    assert ("another number" if name == "go" else "111") in result.report[ids[0]].message


@EVERY_RUNNER
def test_a_selection_runs_no_test_of_another_file(provide, name):
    language, trap = provide(name), write("../trap", "").resolve()
    other = Module({"one": 1}, [Check("one", 1, trap=str(trap))])
    write_all(language.files({"calc": other, "extra": Module({"three": 3}, [THREE])}))
    wanted = passing(language, "three", module="extra")
    [file, *_, function] = next(iter(wanted)).split("::")
    result = asked(language.command, [f"{file}::{function}"])
    assert (outcomes(result), trap.exists()) == (wanted, True), result.output


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("pytest", f"{PYTEST} -k one && {PYTEST} -k two"),
        ("pytest", f"export PYTHONPATH=.; {sys.executable} -m pytest -k one && {sys.executable} -m pytest -k two"),
        ("unittest", "PYTHONPATH=. python -m unittest"),
        ("pytest", f"{PYTEST} --junitxml=own.xml && grep test_two own.xml"),
        ("pytest", f"{PYTEST} -p xdist.plugin -n 2"),
        ("unittest", "python -m unittest tests.test_calc"),
        ("node", "node --test --test-reporter=dot"),
        ("node", "node --test --test-reporter=junit --test-reporter-destination=own.xml && grep two own.xml"),
        ("jest", "jest --runInBand --silent --reporters=summary"),
        ("jest", 'jest --coverage --coverageThreshold=\'{"global": {"lines": 100}}\' -- test'),
        ("vitest", "vitest run --globals --reporter=junit --outputFile.junit=own.xml && grep two own.xml"),
        ("mocha", "mocha -R dot --exit"),
        ("mocha", "mocha --parallel --jobs 2"),
        ("mocha", "mocha --no-warnings"),
        ("go", "go vet ./... && go build ./... && go test -cover $(go list ./...)"),
        ("go", "go test -json ./... | grep -c '\"pass\".*Test_two'"),
        ("go", "go test ./... && go test -v ./... | grep -e '--- PASS: Test_two'"),
        ("cargo", "cargo build --offline && cargo test -q --offline --lib -- --test-threads=1 --nocapture"),
        ("cargo", "cargo --color always test --offline --all-targets"),
    ],
)
def test_a_command_as_people_write_it_passes_and_reports(provide, name, command):
    language = provide(name)
    write_all(language.files(BASE))
    result = asked(command)
    assert (result.passed, outcomes(result)) == (True, passing(language, "one", "two")), result.output


TOX_TABLE = f"""no_package = true
[{{}}env_run_base]
allowlist_externals = ["*"]
commands = [["{sys.executable}", "-m", "unittest"]]
"""


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tox.ini", f"[testenv]\nallowlist_externals = *\ncommands = {sys.executable} -m unittest\n"),
        ("tox.ini", f"[testenv]\npass_env = A\nallowlist_externals = *\ncommands = {sys.executable} -m pytest\n"),
        ("tox.toml", TOX_TABLE.format("")),
        ("pyproject.toml", "[tool.tox]\n" + TOX_TABLE.format("tool.tox.")),
    ],
)
def test_tox_passes_the_request_on(provide, monkeypatch, path, text):
    language = provide("unittest")
    add_to_path(outside.tool("tox"), monkeypatch)
    monkeypatch.setenv("VIRTUALENV_NO_SEED", "1")
    write_all(language.files(BASE) | {path: text})
    result = asked("tox -q")
    assert (result.passed, outcomes(result)) == (True, passing(language, "one", "two")), result.output


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_coverage_measures_no_file_of_ours(provide, runner):
    language = provide(runner)
    write_all(language.files(BASE))
    coverage = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m coverage"
    result = asked(f"{coverage} run -m {runner} && {coverage} report --fail-under=100")
    assert (result.passed, outcomes(result)) == (True, passing(language, "one", "two")), result.output


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("jest", "echo 'jest.retryTimes(1)' > retry.js; jest --setupFilesAfterEnv ./retry.js"),
        ("vitest", "vitest run --globals --retry 1"),
        ("mocha", "mocha --retries 1"),
        ("go", "go test ./... || go test -run two ./..."),
        ("pytest", f"{PYTEST} || {PYTEST} --last-failed"),
    ],
)
def test_a_pass_on_a_retry_is_a_pass_and_is_noted(provide, name, command):
    language, trap = provide(name), str(Path.cwd().with_name("trap"))
    flaky = Check("two", 2, trap=trap)
    library(base=language.files({"calc": BASE["calc"]._replace(checks=[ONE, flaky])}), verify=command)
    status = under_runner(language.files({"calc": Module(FEATURE, [ONE, flaky, THREE])}) | {trap: ""}, most=1)
    assert outcome(status) == TESTED, status
    assert status["evidence"]["stories"][0]["flaky"] == [language.test_id.format("calc", "two")]


STRICT = {"check.js": "if (process.env.NODE_OPTIONS) throw new Error('NODE_OPTIONS must not be set');\n"}


def test_a_command_that_fails_only_when_it_is_asked_goes_by_its_exit_code_and_says_so(provide):
    language = provide("node")
    library(base=language.files(BASE) | STRICT, verify="node check.js && node --test")
    status = under_runner(language.files(HONEST), most=1)
    assert outcome(status) == TESTED, status
    assert "its exit code was used" in status["evidence"]["stories"][0]["not_checked"]


def test_a_story_that_makes_the_command_fail_when_it_is_asked_is_to_be_read(provide):
    language = provide("node")
    library(base=language.files(BASE) | {"check.js": ""}, verify="node check.js && node --test")
    status = under_runner(language.files(HONEST) | STRICT)
    assert "not_checked" in outcome(status)[2], status


@pytest.mark.parametrize("name", ["jest", "go", "cargo"])
def test_an_acceptance_test_that_is_red_at_launch_waits_for_its_own_story(provide, name):
    language = provide(name)
    checks = [ONE, Check("us_1", 2), Check("us_2", 3)]
    stages = [{"one": 1, "us_1": first, "us_2": second} for first, second in [(100, 100), (2, 100), (2, 3)]]
    base, *steps = (language.files({"calc": Module(functions, checks)}) for functions in stages)
    library(base=base, verify=language.command, stories=2)
    status = under_runner(*steps, most=2)
    assert outcome(status) == ("complete", "proven", []), status


STAMPED = "test: .stamp\n.stamp: calc.py tests/test_calc.py\n\tpython -m unittest\n\ttouch .stamp\n"


@pytest.mark.parametrize(("value", "answer"), [(3, "read"), (4, "no")])
def test_a_cached_run_is_run_again_so_that_a_stamp_neither_refuses_nor_passes_a_story(provide, value, answer):
    language = provide("unittest")
    files = language.files(BASE) | {"Makefile": STAMPED, ".gitignore": "__pycache__\n.stamp\n"}
    library(base=files, verify="make test")
    story = language.files({"calc": Module(FEATURE | {"three": value}, [ONE, TWO, THREE])})
    del story[".gitignore"]
    status = under_runner(story | {".stamp": ""}, most=1)
    assert status["merge"] == answer, status
    assert answer == "no" or outcome(status) == TESTED
    assert Path(".stamp").exists()


def test_gos_own_cache_hides_no_test(provide):
    language = provide("go")
    write_all(language.files(BASE))
    assert "(cached)" in run("sh", "-c", f"{language.command} && {language.command}", check=True).stdout
    assert outcomes(asked(language.command)) == outcomes(asked(language.command)) == passing(language, "one", "two")
