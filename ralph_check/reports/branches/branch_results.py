"""A review as a list of results, for pytest and for JUnit."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from ralph_check.review.answer import is_only_unread
from ralph_check.summary.branch_summary import BranchSummary
from ralph_check.summary.story_summaries import StorySummary
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line, printable
from ralph_check.vocabulary import Merge, Outcome


class BranchResult(NamedTuple):
    """One story, one verify command, or one item that is about no story."""

    group: str
    name: str
    outcome: Outcome
    message: str = ""
    properties: tuple[tuple[str, str], ...] = ()


def _of_story(story: StorySummary, allow_unread: bool) -> BranchResult:
    assert story.answer
    outcome = Outcome.PASS if story.merge is Merge.YES else Outcome.FAIL
    if outcome is Outcome.FAIL and allow_unread and is_only_unread(story.answer):
        outcome = Outcome.SKIP
    lines = [f"{story.merge}: {'; '.join(story.answer.reasons)}", *(item.text for item in story.review)]
    message = "\n".join(filter(None, [*lines, story.why_not_done]))
    properties = (("merge", story.merge.value), *story.answer.story.facts(3).items())
    return BranchResult("story", one_line(story.label, 80), outcome, message, properties)


def branch_results(summary: BranchSummary, allow_unread: bool) -> Iterator[BranchResult]:
    """With `allow_unread`, a story that lacks only a reader is skipped."""
    yield from (_of_story(story, allow_unread) for story in summary.stories)
    for item in summary.record.items:
        yield BranchResult("review", one_line(item.text, 80), Outcome.FAIL, item.text)
    for each in summary.record.verification:
        outcome = Outcome.PASS if each.passed else Outcome.FAIL
        yield BranchResult("verify", each.command, outcome, f"{each.result}\n{each.output}")


def _text(text: str) -> str:
    """XML has no way to write these two."""
    return masked(printable(text)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def junit(results: list[BranchResult]) -> str:
    """Some results as a JUnit report."""
    outcomes = [each.outcome for each in results]
    counts = {"tests": len(results), "failures": outcomes.count(Outcome.FAIL), "skipped": outcomes.count(Outcome.SKIP)}
    root = ElementTree.Element("testsuites", name="ralph-check")
    suite = ElementTree.SubElement(root, "testsuite", {"name": "review", **{k: str(n) for k, n in counts.items()}})
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname=result.group, name=_text(result.name))
        if result.properties:
            properties = ElementTree.SubElement(case, "properties")
            for name, value in result.properties:
                ElementTree.SubElement(properties, "property", name=name, value=_text(value))
        if result.outcome is not Outcome.PASS:
            tag, message = "skipped" if result.outcome is Outcome.SKIP else "failure", _text(result.message)
            ElementTree.SubElement(case, tag, message=message.partition("\n")[0]).text = message
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
