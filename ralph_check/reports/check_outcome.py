"""The completion check's outcome, for both front ends."""

import os

from ralph_check.completion.reading import EXIT_CODES, Reading
from ralph_check.completion.relay import relay_text
from ralph_check.loop.check import PING_VARIABLE
from ralph_check.reports.documents import check_document
from ralph_check.reports.outcome import Outcome
from ralph_check.system.project import Project


def ping_outcome() -> Outcome | None:
    token = os.environ.get(PING_VARIABLE)
    return (
        Outcome.could_not_run("check", f"{PING_VARIABLE} is set to {token}, so nothing was checked") if token else None
    )


def check_outcome(project: Project, reading: Reading, verbose: bool, as_json: bool) -> Outcome:
    fields = check_document(reading) if as_json else None
    return Outcome(
        reading.verdict,
        reading.action,
        EXIT_CODES[reading.verdict],
        relay_text(reading, project, verbose),
        fields,
        True,
    )
