from pathlib import Path

import pytest

from ralph_check.ledger.records import Terms, new_run
from ralph_check.ledger.store import open_ledger
from ralph_check.ledger.writer import LedgerWriter
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.plans.model import Scope
from ralph_check.system.errors import LedgerError, RalphError
from ralph_check.vocabulary import Ending, RunKind, ScopeMode
from tests.support.commands import LEDGER, cli, cli_json, commit_all, git, write, write_prd
from tests.support.dpm import restore


def a_run(**changes):
    return new_run(RunKind.LOOP, Terms(Scope(ScopeMode.REQUEST)))._replace(**changes)


def test_a_ledger_of_format_version_1_opens_whole():
    write_prd(done=2)
    restore(Path(__file__).with_name("version-1.sql").read_text(), LEDGER)
    report = cli_json("report")
    assert report["ending"] == "complete"
    assert report["iteration"] == 3
    assert report["action"].startswith("every story is marked done; verified by 1 command; merge: read")
    assert [(each["story"], each["passed"]) for each in report["iterations"]] == [
        ("US-1", False),
        ("US-1", True),
        ("US-2", True),
    ]


def test_a_later_format_is_refused_and_left_alone(project):
    before = restore("CREATE TABLE x (y); PRAGMA user_version = 99", LEDGER).read_bytes()
    with pytest.raises(RalphError, match="format version 99"), open_ledger(project):
        pass
    assert Path(LEDGER).read_bytes() == before


def test_a_damaged_ledger_is_named():
    write(LEDGER, "not a database" * 100)
    document = cli_json("status")
    assert document["exit"] == 2
    assert "runs.db cannot be used" in document["action"]


def test_the_folder_ignores_itself_and_reading_makes_none(project):
    commit_all()
    with open_ledger(project) as ledger:
        assert ledger.latest() is None
    assert not Path(".ralph-check").exists()
    with open_ledger(project, create=True) as ledger:
        LedgerWriter(ledger).add(a_run())
    assert git("status", "--porcelain") == ""


def test_a_run_has_one_ending_and_one_successor(project):
    with open_ledger(project, create=True) as ledger:
        writer = LedgerWriter(ledger)
        writer.add(run := a_run())
        assert writer.end(run.id, Conclusion(Ending.COMPLETE, Cause.PROMISE_GIVEN))
        assert not writer.end(run.id, Conclusion(Ending.CANCELLED, Cause.CANCELLED))
        assert ledger.run(run.id).ending is Ending.COMPLETE
        writer.add(a_run(predecessor=run.id))
        with pytest.raises(LedgerError, match="UNIQUE"):
            writer.add(a_run(predecessor=run.id))


def test_nothing_is_stored_in_a_git_folder_that_is_no_repository(project):
    (project.parent / ".git").mkdir()
    write_prd(1)
    write("ralph-check.toml", "")
    cli("run", "--agent", "true", "-i", "1")
    assert (project / ".ralph-check/runs/runs.db").exists()
    assert list((project.parent / ".git").iterdir()) == []
