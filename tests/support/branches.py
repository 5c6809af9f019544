"""Branches as an agent leaves them, made with git alone, on the project of shell functions."""

import os
from pathlib import Path

from tests.support.commands import cli_json, commit_all, git, mark, run
from tests.support.scripts import build, write_project


def start_branch(stories=2, settings="", name="work"):
    write_project(stories, settings)
    git("switch", "-qc", name)


def sh(command):
    run("sh", "-ec", command, check=True)


def finish(number, message="work", command=None):
    """Commit a story's work together with its mark."""
    sh(command or build(f"f{number}"))
    mark(number)
    commit_all(message)


def review(*arguments, **options):
    return cli_json("review", *arguments, **options)


def found(document):
    """For each story its answer, its grade, and the kinds of its review items."""
    return {
        story["id"]: (
            story["merge"],
            story["grade"],
            *(each["kind"] for each in document["review"] if each["story"] == story["id"]),
        )
        for story in document["stories"]
    }


def files_of(document):
    return {story["id"]: sorted(each["path"] for each in story["files"] or ()) for story in document["stories"]}


def enter_clone(*options, name="clone"):
    """Go on in a fresh clone of the project."""
    source = Path.cwd()
    git("clone", "-q", *options, source.as_uri(), source.with_name(name))
    os.chdir(source.with_name(name))


def suite_runs():
    """How often a `counted` command has run."""
    log = Path("../runs")
    return len(log.read_text()) if log.exists() else 0


def counted(command):
    """A verify command that counts its runs, from any workspace."""
    return f"printf . >> {Path.cwd().parent}/runs; {command}"


TESTED, UNTESTED = ("read", "tested"), ("read", "passing")
