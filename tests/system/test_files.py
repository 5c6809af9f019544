import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.system.errors import RalphError
from ralph_check.system.files import Lock, LockBusyError, read_file, read_text, write_atomic
from ralph_check.system.text import one_line, printable, without_promise_tags
from tests.support.commands import write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_saved_in_the_encoding_that_it_came_in(encoding):
    path = write("a.txt", "café\r\n".encode(encoding))
    file = read_file(path)
    assert read_text(path) == "café\n"
    assert file.encode(file.text) == path.read_bytes()


@pytest.mark.parametrize(
    ("content", "limit", "cause"), [(b"a\ncaf\xe9", 99, "not UTF-8 text .line 2"), (b"x" * 9, 8, "larger than")]
)
def test_a_bad_file_is_named(content, limit, cause):
    with pytest.raises(RalphError, match=f"a.txt.*{cause}"):
        read_text(write("a.txt", content), limit)


def test_a_pipe_is_refused_and_not_waited_on():
    os.mkfifo("pipe")
    with pytest.raises(RalphError, match="not a regular file"):
        read_text("pipe")


def test_an_atomic_write_keeps_the_mode_and_the_link():
    target = write("real", "old", 0o640)
    Path("link").symlink_to(target)
    write_atomic("link", "new")
    assert Path("link").is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_full_disk_loses_nothing_and_leaves_nothing(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = write("a.txt", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RalphError, match="No space left"):
        write_atomic(path, "new")
    assert path.read_text() == "old"
    assert os.listdir() == ["a.txt"]


def test_a_lock_excludes_until_it_is_released(project):
    with Lock(project), pytest.raises(LockBusyError), Lock(project, wait=0):
        pass
    with Lock(project, wait=0):
        assert os.listdir() == []


@given(st.text(st.one_of(st.characters(), st.sampled_from("\x1b[\x9b\r\x07\u202e"))))
def test_shown_text_holds_no_control_character(text):
    assert not set(printable(text) + one_line(text)) & set("\x1b\x9b\r\x07\u202e\0")


@given(st.lists(st.sampled_from(["<", "/", "promise", ">", "<promise>", "</PROMISE>", "x"])).map("".join))
def test_no_promise_tag_survives(text):
    assert "<promise>" not in without_promise_tags(text).lower()
