"""What fails in some runs of the verify commands, by name. Where there is no report, the output has to tell."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ralph_check.evidence.story_words import distinctive_words
from ralph_check.model.results import ReportedTest, Verification
from ralph_check.system.text import one_line
from ralph_check.test_runners.reports import failures
from ralph_check.vocabulary import ReportedAs

_FAILING = r"(?:fail(?:s|ed|ing|ures?)?|errors?|problems?|not ok)"
_COMPLAINT = re.compile(rf"(?i)\b{_FAILING}\b|[✕✖✗]")
_COUNT = rf"(?<![\w:.])\d+ {_FAILING}\b|\b{_FAILING}[:=] ?\d+"
_COUNT_OR_NUMBER = re.compile(rf"(?i)({_COUNT})|(?<![a-z_\d-])\d[\d.]*")
# A launcher says the same whatever has failed.
_OF_A_LAUNCHER = re.compile(r"\s*(g?make(\[\d+\])?: |npm (ERR!|error) |ELIFECYCLE|error Command failed|ERR_PNPM)")
_OF_ANY_FAILURE = distinctive_words("fail failure error problem assertion check some suite run exit status")


def _complaints(output: str) -> Iterator[str]:
    """The lines that name or count failures, without the numbers that change from run to run."""
    for line in output.splitlines():
        if not _COMPLAINT.search(line) or _OF_A_LAUNCHER.match(line):
            continue
        if distinctive_words(line) - _OF_ANY_FAILURE or re.search(_COUNT, line, re.IGNORECASE):
            yield one_line(_COUNT_OR_NUMBER.sub(lambda found: found[1] or "N", line))


def failures_of(result: Verification) -> list[ReportedTest]:
    """Its failing tests, or else an entry for each line of its output that tells of a failure."""
    reported = failures(result.report or {})
    if reported or not result.exit_code or result.timed_out:
        return reported
    times = Counter(_complaints(result.output))
    return [ReportedTest(line if n == 1 else f"{line} ({n} times)", ReportedAs.FAILED) for line, n in times.items()]


def all_failures(results: Sequence[Verification]) -> list[ReportedTest]:
    """The same, for several commands."""
    return list({test.id: test for result in results for test in failures_of(result)}.values())
