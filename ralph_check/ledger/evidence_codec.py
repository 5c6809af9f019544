"""How evidence is stored, under the same rules as `codec`."""

import json

from ralph_check.ledger.evidence import (
    BoundCheck,
    Control,
    Evidence,
    Refusal,
    ReportedTest,
    ReviewItem,
    StoryEvidence,
    SuiteState,
    UsersWork,
)
from ralph_check.ledger.keys import Key, listed, mapped, nested, one_of
from ralph_check.system.settings import StorySettings
from ralph_check.vocabulary import Author, Grade, ReportedAs, ReviewKind, WorkspaceKind

EVIDENCE_TERMS = {
    "require": Key("require", Grade),
    "junit": Key("junit", tuple),
    "stories": mapped(
        Key(
            "stories",
            lambda stored: StorySettings(tuple(stored["verify"]), tuple(stored["may_change"])),
            lambda story: {"verify": story.verify, "may_change": story.may_change},
        )
    ),
    "shared": Key("shared", tuple),
    "trusts_plan": Key("trusts_plan"),
    "plan_commands": mapped(Key("plan_commands", tuple)),
}
_REVIEW_ITEM = {
    "kind": one_of("kind", ReviewKind, ReviewKind.UNKNOWN),
    "story": Key("story"),
    "text": Key("text"),
    "output": Key("output"),
    "before": Key("before"),
    "after": Key("after"),
    "files": Key("files", tuple),
}
_BOUND_CHECK = {
    "command": Key("command"),
    "author": Key("author", Author),
    "tree": Key("tree"),
    "failed_then": Key("failed_then"),
    "had_report": Key("had_report"),
    "in_suite": Key("in_suite"),
    "tests": Key("tests", tuple),
    "files": Key("files", tuple),
}
_STORY = {
    "id": Key("id"),
    "grade": Key("grade", Grade),
    "title": Key("title"),
    "tests": Key("tests", tuple),
    "files": Key("files", tuple),
    "authors": listed(Key("authors", Author)),
    "criteria_without_test": Key("criteria_without_test", tuple),
    "review": listed(nested("review", ReviewItem, _REVIEW_ITEM)),
    "not_checked": Key("not_checked"),
    "before": Key("before"),
    "after": Key("after"),
    "checked_at": Key("checked_at"),
    "accepted_in": Key("accepted_in"),
}
_SHOWN = {
    "stories": listed(nested("stories", StoryEvidence, _STORY)),
    "review": listed(nested("review", ReviewItem, _REVIEW_ITEM)),
}
_REFUSAL = {
    "stories": Key("stories", tuple),
    "reasons": Key("reasons", tuple),
    "output": Key("output"),
    "is_for_red_suite": Key("red_suite"),
    "among": Key("among", tuple),
    "fingerprint": Key("fingerprint"),
}
EVIDENCE_LOG = {
    "tree": Key("tree"),
    "launch_tree": Key("launch_tree"),
    "suite": Key("suite"),
    "is_green": Key("green"),
    "outputs": Key("outputs", tuple),
    "control": nested("control", Control, {"kind": Key("kind", WorkspaceKind), "failing": Key("failing", tuple)}),
    "users_work": listed(nested("users_work", UsersWork, {"without": Key("without"), "tree": Key("tree")})),
    "discarded": Key("discarded", tuple),
    "checks": mapped(listed(nested("checks", BoundCheck, _BOUND_CHECK))),
    "stories": mapped(nested("stories", StoryEvidence, _STORY)),
    "checks_begun_on": Key("checks_begun_on", dict, dict),
    "failed_checks": Key("failed_checks", dict, dict),
    "told": Key("told", tuple),
    "has_unread_news": Key("unread_news"),
    "is_told_of_rewording": Key("told_of_rewording"),
    "refusal": nested("refusal", Refusal, _REFUSAL),
    "shown": nested("shown", Evidence, _SHOWN),
}


def encode_suite(state: SuiteState) -> bytes:
    """The content of a suite's file. Of each test, only what a later judgement compares is kept."""
    reports = {
        command: [[test.id, test.outcome, test.file] for test in report.values()]
        for command, report in state.reports.items()
    }
    stored = {"passed": state.passed, "reports": reports, "red": state.red_since_launch, "ignored": state.ignored}
    return json.dumps(stored).encode()


def decode_suite(content: bytes) -> SuiteState:
    """The state in a suite's file."""
    stored = json.loads(content)
    reports = {
        command: {each[0]: ReportedTest(each[0], ReportedAs(each[1]), each[2]) for each in tests}
        for command, tests in stored["reports"].items()
    }
    return SuiteState(stored["passed"], reports, stored["red"], stored["ignored"])
