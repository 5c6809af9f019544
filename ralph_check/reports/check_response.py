"""The completion check's response, for both front ends."""

import os

from ralph_check.completion.reading import Reading
from ralph_check.loop.check import PING_VARIABLE
from ralph_check.model.conclusion import action_text
from ralph_check.reports.json_documents import check_document
from ralph_check.reports.relay import relay_text
from ralph_check.reports.response import Response
from ralph_check.system.project import Project
from ralph_check.vocabulary import STOPS, Ending, Verdict


def verdict_exit_code(verdict: Verdict | Ending) -> int:
    """The exit code of `check` and `run`."""
    if verdict is Ending.COMPLETE:
        return 0
    if verdict is Verdict.COULD_NOT_RUN:
        return 2
    if verdict in STOPS:
        return 3
    return 1


def ping_response() -> Response | None:
    """The answer to pre-flight's test of the check command; None unless this is that test."""
    if token := os.environ.get(PING_VARIABLE):
        return Response.could_not_run("check", f"{PING_VARIABLE} is set to {token}, so nothing was checked")
    return None


def check_response(project: Project, reading: Reading, verbose: bool, as_json: bool) -> Response:
    """A reading as the check gives it. Its JSON is made only if it is wanted, since a plan can be large."""
    return Response(
        verdict=reading.verdict,
        action=action_text(reading.conclusion, reading.hook, reading.log.shown.note(reading.conclusion)),
        exit_code=verdict_exit_code(reading.verdict),
        text=relay_text(reading, project, verbose),
        fields=check_document(reading) if as_json else None,
        verdict_in_text=True,
    )
