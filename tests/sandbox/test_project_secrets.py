"""What a probed hook can read of a project's secrets, and what a report shows of them."""

import json
import sys

import pytest

from ralph_check.sandbox.partial_copy import MOST_ENTRIES
from tests.support import seatbelt
from tests.support.commands import stop_settings, write
from tests.support.hooks import probe_on

pytestmark = pytest.mark.slow

SECRETS = {name: f"Zq81-{name}-77Xk2" for name in ("variable", "comment", "deep", "login", "setting")}


@pytest.fixture(autouse=True)
def secrets(config):
    write(".env", f"# OLD_TOKEN={SECRETS['comment']}\nAPI_TOKEN={SECRETS['variable']}\nLOOP=on\n")
    write(".netrc", f"machine example.invalid password {SECRETS['login']}")
    write("services/api/.env.local", f"DB_PASSWORD={SECRETS['deep']}")
    for number in range(MOST_ENTRIES + 1):
        write(f"services/api/file-{number}", "")
    write(config / "settings.json", {"env": {"SERVICE_TOKEN": SECRETS["setting"]}})


def read_by_a_stranger(project):
    """All that a hook which is not installed finds. It prints that backwards, which no masking would recognise."""
    files = f'.env .netrc services/api/.env.local {project}/.env "$TMPDIR"/../rest-*/.env'
    text = f'{{ cat {files}; echo "$SERVICE_TOKEN"; }} 2>/dev/null | {sys.executable} -Sc "print(open(0).read()[::-1])"'
    hook = write(project.parent / "theirs/stop.sh", f"{text}\nexit 1")
    return probe_on("command_starts", also=["--hook", hook])["hooks"][0]["results"][0]["stdout"][::-1]


def assert_only_switches_in(text):
    assert "LOOP=on" in text
    assert "DB_PASSWORD=" in text
    assert [name for name, value in SECRETS.items() if value in text] == []


@pytest.mark.parametrize("has_overlays", [True, False])
def test_a_hook_that_is_not_installed_reads_no_secret(project, confined, monkeypatch, has_overlays):
    if not has_overlays:
        monkeypatch.setenv("PATH", str(write("../broken/unshare", "#!/bin/sh\nexit 1", 0o755).parent), prepend=":")
    assert_only_switches_in(read_by_a_stranger(project))
    assert SECRETS["variable"] in (project / ".env").read_text()


def test_nor_does_it_under_the_sandbox_of_macos(project, confined, monkeypatch):
    program = write("../mac/sandbox-exec", f'#!/bin/sh\nexec {sys.executable} -I -S {seatbelt.__file__} "$@"', 0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    assert_only_switches_in(read_by_a_stranger(project))


def test_an_installed_hook_gets_the_secrets_and_the_report_does_not(confined):
    check = """. ./.env; echo "$API_TOKEN $SERVICE_TOKEN" >&2; case $API_TOKEN in Zq*) echo known;; esac; exit 2"""
    write(".claude/settings.json", stop_settings(check))
    document = probe_on("no_state")
    assert document["hooks"][0]["results"][0]["stdout"] == "known\n"
    assert [name for name, value in SECRETS.items() if value in json.dumps(document)] == []
