"""The completion check's response, for both front ends."""

import os

from ralph_check.completion.reading import EXIT_CODES, Reading
from ralph_check.completion.relay import relay_text
from ralph_check.loop.check import PING_VARIABLE
from ralph_check.reports.documents import check_document
from ralph_check.reports.response import Response
from ralph_check.system.project import Project


def ping_response() -> Response | None:
    token = os.environ.get(PING_VARIABLE)
    return (
        Response.could_not_run("check", f"{PING_VARIABLE} is set to {token}, so nothing was checked") if token else None
    )


def check_response(project: Project, reading: Reading, verbose: bool, as_json: bool) -> Response:
    fields = check_document(reading) if as_json else None
    return Response(
        reading.verdict,
        reading.action,
        EXIT_CODES[reading.verdict],
        relay_text(reading, project, verbose),
        fields,
        True,
    )
