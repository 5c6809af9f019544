"""Masking secrets in text that is about to be stored or shown.

A value is secret if its variable's name says so, or if it stands in a `.env` file. One that could be an ordinary word
or number is masked only beside its name. Tokens of well-known forms are masked wherever they come from.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ralph_check.system.files import MEGABYTE, decode_text, read_tail
from ralph_check.system.git import Git, GitError, repository_top

MASK = "[secret]"

_SECRET_NAME = (
    r"(?i)(secrets?|token|passw(or)?d|passphrase|credentials?|apikey|(^|_)(keys?|pass|pw|pat|auth|salt|dsn|cookie)|_pwd)"
    r"(_(key|base|value|hash|b64|base64|json|prod|production|dev|test|live|old|new|\d+)|\d)*$"
)
_ENV_FILE = r"(?i)(^|/)(\.env(\.[^/]+|rc)?|[^/]+\.env|\.dev\.vars)$"
_LOGIN_FILE = (
    r"(?i)(^|/)(\.(npmrc|netrc|pypirc|pgpass|git-credentials)|credentials(\.json)?|id_(rsa|ed25519))$|\.(key|p12|pfx)$"
)
_EXAMPLE_FILE = r"(?i)example|sample|template|\.dist$"
_ASSIGNMENT = (
    r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\n]*?)(?=[ \t]+#|[ \t]*$))"""
)
# Words, numbers, versions and short names made of them, such as us-east-1. And addresses on this machine.
_ORDINARY = (
    r"(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|v?\d{1,11}[a-z]{0,2})(?:[-_ ./,:]+|$)){1,4}"
    r"|(?:[\w+]+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?[a-z\d/_]*|[\d.]{1,11}|\$\{?\w+\}?"
)
_WORD_OR_NUMBER = r"[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|[\d.]{1,11}|\$\{?\w+\}?"
_SWITCH = r"(?i)true|false|none|null|yes|no|on|off|\d"
_ADDRESS = r".*(?:[a-z]\.[a-z].*\.[a-z]{2,}|@|://).*"
_URL_PASSWORD = r"(?<=://)(?P<lead>[^\s/:@]{0,200}:)(?P<password>(?![$<{\[*])[^\s/@]{1,200})(?=@)"
_SHORTEST = 6
_SHORTEST_PIECE = 5

# Each form is searched for only in text that holds its clue, since compiling them all would slow every stop.
_FORMS = (
    (
        "PRIVATE KEY",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:\\n|[\s+-])*+(?:[A-Za-z\d+/=]{16,}|[A-Za-z\d+/]*=+))+",
    ),
    ("sk-", r"\bsk-(?=[\w-]*\d)(?=[\w-]*[A-Za-z\d]{16})[\w-]{20,}"),
    ("k_", r"\b[sr]k_(?:live|test)_[A-Za-z\d]{16,}"),
    ("gh", r"\bgh[pousr]_[A-Za-z\d]{30,}"),
    ("github_pat_", r"\bgithub_pat_\w{30,}"),
    ("glpat-", r"\bglpat-[\w.-]{20,}"),
    ("xox", r"\bxox[a-z]-[A-Za-z\d-]{10,}"),
    ("hooks.slack.com", r"(?<=hooks\.slack\.com/services/)[\w/]{20,}"),
    ("IA", r"\bA[KS]IA[A-Z\d]{16}\b"),
    ("AIza", r"\bAIza[\w-]{35}"),
    ("npm_", r"\bnpm_[A-Za-z\d]{36,}"),
    ("pypi-", r"\bpypi-AgE[\w-]{30,}"),
    ("hf_", r"\bhf_[A-Za-z\d]{30,}"),
    ("whsec_", r"\bwhsec_[A-Za-z\d+/=]{20,}"),
    ("SG.", r"\bSG\.[\w-]{20,}\.[\w-]{20,}"),
    ("eyJ", r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
    ("Bearer ", r"(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*"),
)
# A line of a key that is printed line by line.
_KEY_LINE = r"(?m)^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?:[A-Za-z\d+/]{64}|[A-Za-z\d+/]{70})$"

_unread: set[Path | None] = {None}
"""The projects whose files are yet to be read. None stands for no more than our own variables."""
_values: set[str] = set()
_named: set[tuple[str, str]] = set()


def watch(root: Path) -> None:
    """Have the `.env` files of a project read before the next text is masked. What was read earlier stays secret."""
    _unread.add(root)


def holds_variables(path: str) -> bool:
    """Whether a file is a `.env` file or one of its kin, and no mere example of one."""
    return bool(re.search(_ENV_FILE, path)) and not re.search(_EXAMPLE_FILE, os.path.basename(path))


def holds_secrets(path: str) -> bool:
    """Whether a file is one of those, or one in which tools keep their logins and keys."""
    return holds_variables(path) or bool(re.search(_LOGIN_FILE, path))


def learn_variables(content: bytes) -> None:
    """Take the values of a `.env` file that `watch` would not find for secrets."""
    for name, value in _assignments(content):
        _learn(name, value, is_in_file=True)


def learn_environment(variables: Mapping[str, str]) -> None:
    """Take the values of the variables with secret names for secrets."""
    for name, value in variables.items():
        _learn(name, value, is_in_file=False)


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, with `MASK` as the value of each that holds a secret."""
    return {name: MASK if is_secret(name, value) else value for name, value in variables.items()}


def redacted_copy(file: Path) -> bytes:
    """What may be shown in place of a file that holds secrets: of a `.env` file its other values, and else nothing."""
    import shlex  # The Stop hook loads this module, and never calls this.

    if not holds_variables(file.name):
        return b""
    content = read_tail(file, MEGABYTE)
    learn_variables(content)
    variables = without_secrets(dict(_assignments(content)))
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items()).encode()


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a secret, by its name or by its value."""
    return bool(re.search(_SECRET_NAME, name)) or masked(value) != value


def _env_files(root: Path) -> Iterator[Path]:
    top = repository_top(root)
    paths = [root]
    if top:
        with contextlib.suppress(GitError):
            ignored = Git(top).entries("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
            paths += [top / each for each in ignored if each.endswith("/") or re.search(_ENV_FILE, each)]
    for path in paths:
        for file in path.glob("*") if path.is_dir() else [path]:
            if holds_variables(file.name):
                yield file


def _assignments(content: bytes) -> Iterator[tuple[str, str]]:
    # A byte that cannot be read must not leave the file's other secrets unmasked.
    text = decode_text(content).text.replace("\r\n", "\n")
    for name, *spellings in re.findall(_ASSIGNMENT, text):
        yield name, "".join(spellings)


def _keep(value: str) -> None:
    """Keep a value, in each of the forms in which programs print it."""
    from urllib.parse import quote  # Slow to import, and most projects have no secret.

    lines = [line for line in re.split(r"\n|\\n", value) if len(line) >= 16 and not line.startswith("-----")]
    _values.update([value, repr(value)[1:-1], quote(value, safe="", errors="replace"), *lines])
    _values.add(value.replace("\\", "\\\\").replace('"', '\\"'))


def _learn(name: str, value: str, is_in_file: bool) -> None:
    if "@" in value and (in_url := re.search(_URL_PASSWORD, value)):
        _learn("password", in_url["password"], is_in_file)
    has_secret_name = re.search(_SECRET_NAME, name)
    if not value or not (has_secret_name or is_in_file) or ("/" in value and os.path.exists(value)):
        return
    if not has_secret_name:
        is_ordinary = re.fullmatch(_ORDINARY, value) and not re.fullmatch(_ADDRESS, value.replace("://", ":"))
        if len(value) >= _SHORTEST and not is_ordinary:
            _keep(value)
    elif len(value) >= _SHORTEST and not re.fullmatch(_WORD_OR_NUMBER, value):
        _keep(value)
    elif not re.fullmatch(_SWITCH, value):
        _named.add((name, value))


def _catch_up() -> None:
    for root in list(_unread):
        learn_environment(os.environ)
        for file in _env_files(root) if root else ():
            learn_variables(read_tail(file, MEGABYTE))
        _unread.discard(root)


def _without_pieces(text: str, value: str) -> str:
    """pytest, and we too, cut a long value short with dots, which leaves its beginning or its end."""
    sizes = range(len(value) - 1, _SHORTEST_PIECE - 1, -1)
    parts = text.split("...")
    for place in range(len(parts) - 1):
        before, after = parts[place], parts[place + 1]
        if value[:_SHORTEST_PIECE] in before[-len(value) :]:
            size = next((size for size in sizes if before.endswith(value[:size])), 0)
            # A word that is followed by dots may merely begin as the secret does.
            if size and not (size < 12 and value[:size].isalpha() and before[:-size][-1:] not in ("'", '"')):
                parts[place] = before[:-size] + MASK
        if value[-_SHORTEST_PIECE:] in after[: len(value)]:
            size = next((size for size in sizes if after.startswith(value[-size:])), 0)
            if size:
                parts[place + 1] = MASK + after[size:]
    return "...".join(parts)


def masked(text: str) -> str:
    """The text, with `MASK` in place of each secret. Mask a text before cutting it, or half of one may be left."""
    if len(text) < _SHORTEST:
        return text
    _catch_up()
    values = sorted(_values, key=len, reverse=True)
    for value in values:
        text = text.replace(value, MASK)
    if "..." in text:
        for value in values:
            text = _without_pieces(text, value)
    for name, value in list(_named):
        if name in text:
            text = re.sub(rf"""(\b{re.escape(name)}['"]?\s*[=:]\s*['"]?){re.escape(value)}(?!\w)""", rf"\1{MASK}", text)
    for clue, form in _FORMS:
        if clue in text:
            text = re.sub(form, MASK, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_PASSWORD, rf"\g<lead>{MASK}", text)
    return re.sub(_KEY_LINE, MASK, text) if len(text) >= 64 else text
