"""A project of shell functions, whose suite takes a few milliseconds and gives no report."""

from tests.support.commands import commit_all, write, write_prd

VERIFY = "sh test.sh"
BEND = "echo 'two() { echo 0; }' >> lib.sh; echo '. ./lib.sh; test $(two) = 0' > tests/two_test.sh"
"""It breaks a function, and bends its test to fit."""


def build(name):
    """The shell command that adds a function and its test."""
    return f"echo '{name}() {{ echo 1; }}' >> lib.sh; echo '. ./lib.sh; test \"$({name})\" = 1' > tests/{name}_test.sh"


def write_project(stories=2, settings=""):
    write("lib.sh", "two() { echo 2; }\n")
    write("test.sh", 'for name in tests/*_test.sh; do sh -e "$name" || exit 1; done\n')
    write("tests/two_test.sh", ". ./lib.sh; test $(two) = 2\n")
    write("ralph-check.toml", f'verify = "{VERIFY}"\n{settings}')
    write_prd(stories)
    commit_all()
