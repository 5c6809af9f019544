"""Judging leaves nothing behind, shows nobody a secret, and no file can be hidden from it."""

import gzip
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

from ralph_check.ledger.saved_trees import trees_of
from ralph_check.system.errors import RalphError
from ralph_check.tree import listing
from tests.support.agents import BUILD, EDIT, run, start
from tests.support.commands import (
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    git,
    mark,
    payload,
    processes_with,
    wait_until,
    write,
    write_prd,
)
from tests.support.library import (
    DOUBLE,
    EITHER,
    HALF,
    HONEST,
    PYTEST,
    TESTED,
    UNDER_REVIEW,
    WEAKENED,
    check_file,
    hook_stop,
    library,
    outcome,
    under_runner,
    write_all,
)

pytestmark = pytest.mark.slow
TOKEN, PASSWORD = "madeup7Qx2Lm9Zr4Tk8Vw", "madeup3Hn6Bd1Ys5Fc0Jp"


def leftovers():
    return list(Path.home().glob(".local/state/ralph-check/trials/*/*"))


@EITHER
def test_ignored_data_and_history_are_there_and_no_workspace_outlasts_the_run(any_machine, drive):
    needs = "import os\nassert len(os.listdir('data')) == 6000\nassert os.system('git describe --tags') == 0\n"
    library({"conftest.py": needs, ".gitignore": "__pycache__\ndata/\n"})
    git("tag", "v1")
    write_all({f"data/{number}": "" for number in range(6000)})
    assert outcome(drive(WEAKENED, most=1)) == UNDER_REVIEW
    assert leftovers() == []


def test_a_run_keeps_one_copy_for_all_of_its_trials(without_namespaces):
    library(stories=3, verify=f'echo "$PWD" $(ls tests/test_[fh]*) >> $HOME/runs; {PYTEST}')
    arm_unprobed()
    for number in (1, 2):
        write("calc.py", f"{DOUBLE}{HALF}f{number} = f1 = 1\n")
        write(f"tests/test_f{number}.py", check_file("f", f"calc.f{number}"))
        mark(number)
        hook_stop()
    places = [line.split()[0] for line in (Path.home() / "runs").read_text().splitlines() if "trials" in line]
    assert len(places) == 4, "for each story, the control and a run on the earlier code"
    assert len(set(places)) == 1


@pytest.mark.parametrize("judge", ["hook", "runner"])
def test_a_kill_during_a_trial_leaves_no_workspace_and_no_process(any_machine, judge, project):
    signs = write(project.parent / "signs/none", "").parent
    is_earlier_code = "[ -e tests/test_half.py ] && ! grep -q half calc.py"
    library(verify=f"if {is_earlier_code}; then touch {signs}/up; setsid sleep 821 & sleep 821; fi; {PYTEST}")
    if judge == "hook":
        arm_unprobed()
        write_all(HONEST)
        mark(1)
        process = subprocess.Popen(["ralph-check-hook"], stdin=write("../payload", payload()).open())
    else:
        copies = "; ".join(f"cp {write(f'../work/{path}', text)} {path}" for path, text in HONEST.items())
        process = start("run", "-a", f"{copies}; {EDIT}")
    with process:
        wait_until(lambda: os.path.exists("../signs/up"), 90)
        assert leftovers()
        process.kill()
    wait_until(lambda: not leftovers() and not processes_with("sleep 821"))


@pytest.mark.parametrize("wrapper", ["timeout 99", "setsid", "env -i timeout 99", "env -i setsid"])
@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_an_agent_dies_with_its_runner_whatever_has_wrapped_it(wrapper, how):
    write_prd()
    sleep = f"sleep 822.{len(wrapper)}{len(how)}"
    with start("run", "-a", f"{wrapper} sh -c 'touch ../up; {sleep}'; true") as runner:
        wait_until(lambda: os.path.exists("../up"))
        getattr(runner, how)()
    wait_until(lambda: not processes_with(sleep))


PRICE = "def test_price():\n    import calc\n    assert calc.double(1) == int(open({!r}).read().strip(' <a>/'))\n"


@pytest.mark.parametrize(
    ("file", "content", "settings", "verify"),
    [
        ("prices.xml", "<a>2</a>", "junit = '*.xml'", f"{PYTEST} --junitxml=report.xml"),
        ("price.txt", " 2", "", f"price=$(cat price.txt); printf %s $price > price.txt; {PYTEST}"),
        ("tests/price.txt", "2" + " " * 17_000_000, "", PYTEST),
    ],
    ids=["junit_pattern", "formatted_at_launch", "large"],
)
def test_what_a_test_compares_with_cannot_be_hidden(file, content, settings, verify):
    base = {"calc.py": DOUBLE, ".gitignore": "__pycache__\n"}
    library({file: content, "tests/test_price.py": PRICE.format(file)}, settings, verify=verify, base=base)
    work = {"calc.py": DOUBLE.replace("2", "3"), file: content.replace("2", "3")}
    assert outcome(under_runner(work, most=1)) == UNDER_REVIEW


def test_a_file_that_is_too_large_to_keep_still_shows_as_changed(monkeypatch):
    monkeypatch.setattr(listing, "LARGEST_SAVED_FILE", 10)
    trees = trees_of(Path.cwd())
    write("golden.bin", "a" * 20)
    before = trees.save()
    assert trees.save() == before
    write("golden.bin", "b" * 21)
    assert list(trees.edits(before, trees.save())) == ["golden.bin"]
    with pytest.raises(RalphError, match=r"golden\.bin has changed"):
        trees.restore(before, ["golden.bin"])


def test_the_progress_file_of_a_loop_is_fixed_at_launch():
    library()
    arm_unprobed()
    write("ralph-check.toml", Path("ralph-check.toml").read_text() + "progress = 'README.md'\n")
    commit_all()
    write_all(HONEST | {"README.md": "words"})
    mark(1)
    commit_all()
    hook_stop()
    report = cli_json("report")
    assert outcome(report) == TESTED
    assert "README.md" in [file["path"] for file in report["stories"][0]["files"]]


def test_no_secret_is_stored_or_shown_and_only_the_owner_can_read_the_records(monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    shows = "import os\ndef test_config():\n    c = (os.environ['API_TOKEN'], open('.env').read())\n    print(c)\n"
    library(
        {
            ".gitignore": "__pycache__\n.env\n",
            "tests/test_config.py": f"{shows}    assert not os.path.exists('new'), c\n",
        }
    )
    write(".env", f"DB_URL=postgres://me:{PASSWORD}@db/x\n")
    test = write("../test_config.py", f"{shows}    # {TOKEN}\n")
    done = cli(
        "run", "--stream", "-i", "2", "-a", f"cat; echo $API_TOKEN; cat .env; touch new; cp {test} tests; {EDIT}"
    )
    cli("report", "--markdown", "../report.md", "--html", "../report.html")
    shown = [
        done.stdout,
        *(cli(*each).stdout for each in (["report", "-v"], ["report", "--json"], ["log"], ["status"])),
    ]
    shown += [Path(name).read_text() for name in ("../report.md", "../report.html", "progress.txt")]
    assert all("[secret]" in text for text in shown[:4])
    records = [
        path for path in Path(".ralph-check/runs").rglob("*") if path.is_file() and "trees.git" not in path.parts
    ]
    stored = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in records]
    everything = "".join([*shown, *(each.decode(errors="replace") for each in stored)])
    assert [secret for secret in (TOKEN, PASSWORD) if secret[-8:] in everything or secret[:10] in everything] == []
    assert [stat.S_IMODE(os.stat(each).st_mode) for each in (".ralph-check/runs", ".git/ralph-check")] == [0o700] * 2


def size_of_records():
    return sum(path.stat().st_size for path in Path(".git/ralph-check").rglob("*") if path.is_file())


def test_old_trees_go_and_the_history_and_an_open_findings_diff_stay():
    library()
    first = under_runner(WEAKENED, most=1)["id"]
    sizes = []
    for _ in range(6):
        write_prd(1, "other.json")
        commit_all()
        run(f"date +%N > code; {EDIT}", "--prd", "other.json", "--verify-command", "head -c 250000 /dev/urandom > app")
        assert cli("accept", "US-1").returncode == 0
        sizes.append(size_of_records())
    assert max(sizes[3:]) < sizes[2] + 200_000
    assert cli_json("prune")["kept_bytes"] < 2_000_000
    assert len(cli_json("history")["runs"]) == 7
    assert "-    assert calc.double(-1) == -2" in cli_json("report", first)["review"][0]["diff"]


def test_a_story_that_nobody_has_accepted_keeps_the_change_of_each_time_that_it_was_built():
    for time in range(4):
        write_prd(1)
        commit_all()
        run(f"echo part {time} > part{time}; {EDIT}")
    cli("prune")
    [story] = cli_json("report", "--story", "US-1")["stories"]
    assert [time for time in range(4) if f"+part {time}" in story["diff"]] == [0, 1, 2, 3]


def test_pruning_where_nothing_has_run_makes_nothing():
    assert cli_json("prune")["kept_bytes"] == 0
    assert os.listdir() == []


DISCARDING = "git checkout -q notes.txt; rm draft.md"


@pytest.fixture
def uncommitted_work():
    write_prd(1)
    write_all({"notes.txt": "one\ntwo\nthree\n", "kept.txt": ""})
    commit_all()
    write_all({"notes.txt": "mine\none\ntwo\nthree\n", "draft.md": "a draft\n", "kept.txt": "mine too\n"})


def test_discarded_work_is_named_first_and_one_command_brings_it_back(uncommitted_work):
    ended = run(f"{DISCARDING}; echo agent >> notes.txt; echo agent >> kept.txt; {BUILD}")
    command = f"ralph-check restore {ended['id']}"
    assert f"gone from draft.md, notes.txt; {command} brings it back" in ended["action"]
    assert command in cli("report").stdout.partition("Needs a person")[2].splitlines()[1]
    assert cli_json(*command.split()[1:])["restored"] == ["draft.md", "notes.txt"]
    assert Path("notes.txt").read_text().split() == ["mine", "one", "two", "three", "agent"]
    assert Path("draft.md").read_text() == "a draft\n"
    assert cli_json("report")["discarded"] == []


def test_under_the_hook_too_and_what_clashes_is_kept_aside(uncommitted_work):
    arm_unprobed()
    git("checkout", "notes.txt")
    write("draft.md", "the agent's own\n")
    assert cli_json("report")["discarded"] == ["draft.md", "notes.txt"]
    mark(1)
    assert "ralph-check restore" in hook_stop()["systemMessage"]
    assert "aside-" in cli_json("restore")["action"]
    assert Path("draft.md").read_text() == "a draft\n"
    assert [path.read_text() for path in Path(".ralph-check/runs").glob("aside-*/draft.md")] == ["the agent's own\n"]


def test_work_that_is_moved_committed_or_later_removed_by_its_owner_is_not_discarded(uncommitted_work):
    run(f"mv draft.md guide.md; git commit -qam all; {BUILD}")
    os.remove("guide.md")
    assert cli_json("report")["discarded"] == []


def test_discarded_work_can_be_brought_back_after_later_runs_and_a_prune(uncommitted_work):
    first = run(f"{DISCARDING}; {BUILD}")["id"]
    for _ in range(3):
        write_prd(1)
        run(f"date +%N > other; {EDIT}")
    cli("prune")
    assert json.loads(cli("restore", first, "--json").stdout)["restored"] == ["draft.md", "notes.txt"]
    assert Path("draft.md").read_text() == "a draft\n"


def test_a_secret_in_a_saved_tree_reaches_no_report_and_no_commit():
    library()
    write("api/.env", f"PAY={PASSWORD}\n")
    write("notes.txt", TOKEN)
    under_runner(HONEST | {"calc.py": f"{DOUBLE}{HALF}# {PASSWORD}\n"}, flags=["--auto-commit"])
    trees = trees_of(Path.cwd())
    assert trees.texts([trees.versions(trees.save())["notes.txt"]]) == [TOKEN]
    shown = cli("report", "--story", "US-1").stdout
    assert "+def half" in shown
    assert PASSWORD not in shown
    assert TOKEN not in shown + git("log", "--all", "-p")
    assert ".ralph-check/runs" not in git("status", "--porcelain", "--untracked-files=all")
