"""What `review` and `pytest --ralph-review` show and write."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ralph_check.reports.branches.annotations import annotations
from ralph_check.reports.branches.branch_results import branch_results, junit
from ralph_check.reports.json_documents import branch_document
from ralph_check.reports.outlines.branch_outline import branch_action, branch_outline
from ralph_check.reports.outlines.outline import ReportOutline
from ralph_check.reports.pages.report_page import report_page
from ralph_check.reports.response import Response
from ralph_check.reports.texts.report_markdown import report_markdown
from ralph_check.reports.texts.report_text import report_text
from ralph_check.review.answer import exit_code
from ralph_check.summary.branch_summary import BranchSummary
from ralph_check.system.files import write_atomic


class Outputs(NamedTuple):
    """The files that a report is to be written to."""

    html: str | None = None
    markdown: str | None = None
    junit: str | None = None


def write_outputs(outputs: Outputs, outline: ReportOutline, as_junit: Callable[[], str] = str) -> list[str]:
    """Write a report in each form that is asked for, and say so."""
    forms = (
        (outputs.html, partial(report_page, outline)),
        (outputs.markdown, partial(report_markdown, outline)),
        (outputs.junit, as_junit),
    )
    for path, render in forms:
        if path:
            write_atomic(path, render())
    return [f"wrote {path}" for path in outputs if path]


def branch_response(
    root: Path, summary: BranchSummary, outputs: Outputs, allow_unread: bool, verbose: bool
) -> Response:
    """The response to a review, once its files are written."""
    outline = branch_outline(summary)
    written = write_outputs(outputs, outline, lambda: junit(list(branch_results(summary, allow_unread))))
    return Response(
        summary.answer.merge,
        branch_action(summary),
        exit_code(summary.record, allow_unread),
        text="\n".join([report_text(outline, verbose), *written]),
        fields=branch_document(summary),
        annotations=list(annotations(root, summary)) if os.environ.get("GITHUB_ACTIONS") == "true" else (),
    )
