import contextlib
import os
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.plans.dpm.reader import read_dpm
from ralph_check.system.errors import RalphError
from tests.support.commands import cli_json, tree, write
from tests.support.dpm import Dpm


def test_the_live_database_comes_before_the_dump(monkeypatch):
    Dpm().story().save(".dpm/dpm.sql")
    assert cli_json("check")["source"] == "dump"
    assert cli_json("check")["verdict"] == "work"
    Dpm().story("complete").save()
    assert cli_json("check")["source"] == "database"
    assert cli_json("check")["verdict"] == "complete"
    monkeypatch.setenv("DPM_DATABASE", str(Dpm().save("elsewhere/x.db")))
    assert cli_json("check")["verdict"] == "stop_empty"


def test_a_later_schema_is_read_only_if_its_columns_are_there():
    assert "schema 31" in read_dpm(Dpm(31).save()).warnings[0]
    with pytest.raises(RalphError, match=r"no column story\.status"):
        read_dpm(Dpm(31).sql("ALTER TABLE story RENAME status TO state").save())


@pytest.mark.parametrize("statement", ["ATTACH 'made.db' AS other;", "VACUUM INTO 'made.db';"])
def test_a_dump_cannot_write_a_file(statement):
    with pytest.raises(RalphError, match="tries to attach"):
        read_dpm(write("dpm.sql", statement))
    assert not os.path.exists("made.db")


def test_a_foreign_database_and_an_empty_file_are_named():
    for path in (Dpm().sql("DROP TABLE schema_version").save(), write("empty.db", "")):
        with pytest.raises(RalphError, match="not a DPM database"):
            read_dpm(path)


def test_a_torn_database_is_named():
    path = Dpm().story("complete").save()
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(RalphError, match="torn"):
        read_dpm(path)


def test_rows_that_point_at_nothing_cannot_hide_open_work():
    with pytest.raises(RalphError, match=r"torn.*story t2"):
        read_dpm(Dpm().story("complete").story().sql("DELETE FROM story WHERE id = 't2'").save("dpm.sql"))


@pytest.mark.parametrize(
    "saved", [lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16")]
)
def test_a_dump_saved_on_windows_keeps_its_marks(saved):
    path = Dpm().story("complete", text="Two\nlines").save("dpm.sql")
    assert read_dpm(write(path, saved(path.read_text()))).stories["t1"].criteria[0].rows[0].marked


@pytest.mark.slow
def test_a_locked_database_is_named():
    with contextlib.closing(sqlite3.connect(Dpm().story("complete").save(), isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        document = cli_json("check")
    assert document["exit"] == 2
    assert "is locked" in document["action"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE story SET epic_id = '' WHERE id = 't1'", "the epic with a blank id"),
        ("UPDATE story_criterion SET story_id = NULL WHERE id = 'c1'", "the story with a blank id"),
        ("UPDATE dependency SET source_story_id = ''", "the blocker with a blank id"),
        ("UPDATE document SET id = NULL WHERE id = 's1'", "document has a blank or duplicate id"),
        ("UPDATE coverage SET id = 'r2'", "coverage has a blank or duplicate id"),
    ],
)
def test_a_blank_or_duplicate_id_cannot_hide_open_work(damage, cause):
    Dpm().story().story("complete").edge("t2", "t1").sql(damage).save()
    document = cli_json("check")
    assert document["exit"] == 2, document["action"]
    assert cause in document["action"], document["action"]


def test_an_id_that_is_not_text_is_read_as_text():
    Dpm().story().spec(2).sql("UPDATE coverage SET id = x'ff'; UPDATE document SET id = 1.5 WHERE id = 's2'").save()
    assert cli_json("check", "spec:1")["verdict"] == "work"


def test_rows_in_a_write_ahead_log_are_seen():
    with contextlib.closing(sqlite3.connect(Dpm().story("complete").save(), isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE story SET status = 'pending'")
        assert cli_json("check")["verdict"] == "work"


_WRITER = """
import sqlite3, sys, time
connection = sqlite3.connect(sys.argv[1], timeout=0)
for n in range(300):
    with connection:
        connection.execute("UPDATE story SET title = ?", (f"{n} " * 300,))
    time.sleep(0.004)
"""


@pytest.mark.slow
def test_reading_never_fails_a_writer_with_no_busy_timeout_and_is_never_torn():
    plan = Dpm()
    for _ in range(40):
        plan.story()
    path, seen = plan.sql("UPDATE story SET title = 'start'").save(), set()
    with subprocess.Popen([sys.executable, "-c", _WRITER, path]) as writer:
        while writer.poll() is None:
            titles = {story.title for story in read_dpm(path).stories.values()}
            assert len(titles) == 1
            seen |= titles
    assert writer.returncode == 0
    assert len(seen) > 5


def test_the_check_changes_no_file(project):
    Dpm().story().save()
    before = tree(project)
    assert cli_json("check")["exit"] == 1
    assert tree(project) == before


@pytest.mark.slow
@given(st.sampled_from(["dpm.sql", "dpm.db"]), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=3)), max_size=3))
def test_a_damaged_plan_is_read_or_refused(name, edits):
    path = Dpm().story().story("complete").edge("t2", "t1").save(name)
    data = bytearray(path.read_bytes())
    used = [index for index, byte in enumerate(data) if byte]
    for place, junk in edits:
        start = used[int(place * (len(used) - 1))]
        data[start : start + len(junk)] = junk
    with contextlib.suppress(RalphError):
        assert len(read_dpm(write(path, bytes(data))).stories) <= 2
