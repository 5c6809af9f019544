"""The system settings that Gemini skips."""

import os
from pathlib import Path

import pytest

from ralph_check.hosts.registry import HOSTS
from tests.support import hosts
from tests.support.commands import write
from tests.support.hosts import hooks_file, registration
from tests.support.isolation import loopback_only

FOLDER, FILE = "/etc/g", "/etc/g/settings.json"


def reasons():
    return {hook.command.split()[1]: hook.inactive for hook in HOSTS["gemini"].hook_files.discover(Path.cwd()).hooks}


@pytest.fixture
def system(project, fs, monkeypatch):
    """A system file as an administrator would leave it. Only a fake file system lets anyone be root."""
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", FILE)
    write(FILE, registration("gemini", "echo system"))
    for path in ("/", "/etc", FOLDER, FILE):
        os.chown(path, 0, 0)
        os.chmod(path, 0o755)
    assert reasons() == {"system": ""}


@pytest.mark.parametrize("path", ["/etc", FOLDER, FILE])
@pytest.mark.parametrize(("owner", "mode", "remedy"), [(7, 0o755, "chown"), (0, 0o775, "chmod"), (0, 0o1777, "move")])
def test_only_root_may_be_able_to_change_it(system, path, owner, mode, remedy):
    os.chmod(path, mode)
    os.chown(path, owner, 0)
    assert remedy in reasons()["system"]


def test_a_link_and_the_way_to_its_target_count_too(system, fs):
    os.mkdir("/open")
    os.chown("/open", 0, 0)
    os.chmod("/open", 0o777)
    os.rename(FILE, "/open/settings.json")
    link = fs.create_symlink(FILE, "/open/settings.json")
    link.st_uid = 0
    assert "write to /open" in reasons()["system"]
    link.st_uid = 7
    assert "chown -h" in reasons()["system"]


def test_a_skipped_file_neither_stops_gemini_nor_switches_hooks_off(system):
    for content in ("{", {"hooksConfig": {"enabled": False}}):
        defaults = write(f"{FOLDER}/system-defaults.json", content, 0o644)
        os.chown(defaults, 0, 0)
        assert reasons()["system"]
        os.chmod(defaults, 0o666)
        assert reasons() == {"system": ""}


@pytest.mark.client
def test_the_real_client_skips_them_below_an_open_folder(project):
    path = Path(os.environ["GEMINI_CLI_SYSTEM_SETTINGS_PATH"])
    write(path, registration("gemini", "echo system >> ~/ran", hooksConfig={"enabled": False}))
    write(path.with_name("system-defaults.json"), registration("gemini", "echo defaults >> ~/ran"))
    path.parent.chmod(0o777)
    write(hooks_file("gemini", "user"), registration("gemini", "echo user >> ~/ran"))
    hosts.trust_folder("gemini")
    with loopback_only():
        hosts.Session("gemini", "go", "ok")
    assert (hosts.home("gemini").parent / "ran").read_text().split() == ["user"]
    assert [name for name, why in reasons().items() if not why] == ["user"]
