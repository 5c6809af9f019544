import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.system import secrets
from ralph_check.system.secrets import MASK, masked
from tests.support.commands import commit_all, write

VALUE = "madeup7Qx2Lm9Zr4Tk8Vw"
RANDOM = "A1b2C3d4E5" * 4


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    for name in ("_unread", "_values", "_named"):
        monkeypatch.setattr(secrets, name, set())
    secrets.watch(Path.cwd())


@pytest.mark.parametrize(
    "name", ["API_TOKEN", "DB_PASSWORD", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "openai_api_key"]
)
def test_the_value_of_a_variable_with_such_a_name(name, monkeypatch):
    monkeypatch.setenv(name, VALUE)
    assert masked(f"assert {{'a': '{VALUE}'}} == x{VALUE}") == f"assert {{'a': '{MASK}'}} == x{MASK}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("file", [".env", ".env.local", "services/api/.env", "private/prod.env"])
@pytest.mark.parametrize("line", ["HOOK={}", 'export HOOK = "{}"', "HOOK='{}'", "HOOK={} # the live one"])
def test_any_value_of_an_ignored_env_file(file, line, encoding):
    write(".gitignore", ".env*\nprivate/\n")
    write("services/api/code.py", "")
    commit_all()
    write(file, f"{line.format(VALUE)}\r\nOTHER=1\r\n".encode(encoding))
    assert masked(f"got {VALUE}.") == f"got {MASK}."


def test_a_stray_nul_in_an_env_file_hides_none_of_its_secrets():
    write(".env", f"A=\0\nHOOK={VALUE}\n")
    secrets.watch(Path.cwd())
    assert masked(f"got {VALUE}.") == f"got {MASK}."


@given(st.text(string.ascii_letters + string.digits + '!$%&()*+,-./:;<=>?@[\\]^_{|}~"', min_size=4, max_size=30))
def test_a_password_is_masked_as_python_prints_it_too(rest):
    password = f"p4{rest}"
    write(".env", f"DB_PASSWORD='{password}'\n")
    secrets._values.clear()
    secrets.watch(Path.cwd())
    assert masked(f"is {password} or {password!r}") == f"is {MASK} or '{MASK}'"


def test_what_is_left_of_a_value_that_was_cut_short(monkeypatch):
    monkeypatch.setenv("API_TOKEN", VALUE)
    assert masked(f"assert '{VALUE[:12]}...{VALUE[-7:]}' == 1") == f"assert '{MASK}...{MASK}' == 1"


def test_ordinary_words_and_numbers_stay(monkeypatch):
    variables = {"MAX_TOKENS": "4096", "TOKEN_TTL": "3600000", "USE_AUTH": "true", "KEY": "value", "PWD": "/a/b1c2d3e4"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    values = "production 8080 1.2.3 us-east-1 my-cool-app localhost http://localhost:3000/api gpt-4o 127.0.0.1 utf-8"
    write(".env", "".join(f"V{n}={each}\n" for n, each in enumerate(values.split())) + "DB_PASSWORD=postgres\n")
    write(".env.example", "API_TOKEN=your-token-h3re\n")
    text = " ".join(
        [values, *variables.values(), "postgres your-token-h3re sk-learn-pipeline-of-many-steps", "ab12" * 16]
    )
    assert masked(text) == text


def test_a_password_that_is_a_word_is_masked_beside_its_name_and_in_an_address():
    write(".env", "DB_PASSWORD=postgres\nDB_HOST=db.corp.example.com\n")
    assert masked("{'DB_PASSWORD': 'postgres'} postgres://me:postgres@db.corp.example.com/x") == (
        f"{{'DB_PASSWORD': '{MASK}'}} postgres://me:{MASK}@{MASK}/x"
    )


@pytest.mark.parametrize(
    "start", ["ghp_", "github_pat_", "sk-ant-api03-", "sk_live_", "xoxb-", "glpat-", "npm_", "hf_", "Bearer "]
)
def test_a_token_of_a_well_known_form(start):
    assert RANDOM[:10] not in masked(f"denied for {start}{RANDOM}, sorry")


@pytest.mark.parametrize("line_start", ["\n", "\n+", "\\n"])
def test_a_private_key_in_output_a_diff_or_a_repr(line_start):
    heading = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
    assert RANDOM[:10] not in masked(line_start.join([heading, RANDOM, RANDOM, RANDOM[:12] + "==", "-----END"]))
