"""The answer to "is it done?", as a value."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.model.drift import Drift
from ralph_check.model.evidence import EvidenceLog, Refusal
from ralph_check.model.findings import Narrowed, Reworded
from ralph_check.model.results import Verification
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Scope, Story
from ralph_check.system.text import counted, one_line
from ralph_check.vocabulary import Ending, LoopHook, Verdict


class OpenKind(StrEnum):
    """What sort of thing is open."""

    STORY = "story"
    ROW = "row"
    UNVERIFIABLE = "unverifiable"
    BLOCKED = "blocked"
    REQUIREMENT = "requirement"
    EPIC = "epic"
    REMOVED = "removed"
    VERIFY = "verify"


class OpenItem(NamedTuple):
    """One thing that stands between the plan and complete."""

    kind: OpenKind
    id: str
    text: str
    story_id: str = ""


class Reading(NamedTuple):
    """One look at the work: the conclusion, and all that it rests on. A request has no `plan`."""

    conclusion: Conclusion
    scope: Scope
    counts: dict[str, int]
    plan: Plan | None = None
    stories: tuple[Story, ...] = ()
    """Those in scope that count."""
    ready: tuple[Story, ...] = ()
    """The stories that can be worked now, best first."""
    skipped: tuple[Story, ...] = ()
    open: tuple[OpenItem, ...] = ()
    warnings: tuple[str, ...] = ()
    drift: tuple[Drift, ...] = ()
    verify_commands: tuple[str, ...] = ()
    verification: tuple[Verification, ...] = ()
    reworded: tuple[Reworded, ...] = ()
    narrowed: tuple[Narrowed, ...] = ()
    terms: EvidenceTerms = EvidenceTerms()
    log: EvidenceLog = EvidenceLog()
    """What is known of the done stories, as of this reading."""
    hook: LoopHook | None = None
    """The hook that runs the loop, if the check ran as a step of one."""
    session: str = ""
    """The agent's session, if this is a step of a loop."""

    @property
    def verdict(self) -> Verdict | Ending:
        """The conclusion's verdict."""
        return self.conclusion.verdict

    @property
    def next(self) -> Story | None:
        """The story to work on now, if the verdict is to work on one."""
        if self.verdict is not Verdict.WORK or self.plan is None:
            return None
        if self.log.refusal:
            return next((story for story in self.done if story.key in self.log.refusal.stories), None)
        return self.ready[0] if self.ready else None

    @property
    def is_at_an_end(self) -> bool:
        """Whether the verdict would end a run with work done, which the verify commands must then bear out."""
        if self.verdict is Ending.STOP_BLOCKED:
            return bool(self.done)
        return self.verdict in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE)

    @property
    def done(self) -> list[Story]:
        """The stories that are marked done. A request is one, once it is said to be met."""
        return [story for story in self.stories if story.status == COMPLETE]

    def with_commands(self, commands: Sequence[str]) -> "Reading":
        """The reading with its verify commands, which have not been run."""
        is_complete = self.verdict is Ending.COMPLETE
        conclusion = self.conclusion._replace(amount=len(commands)) if is_complete else self.conclusion
        return self._replace(conclusion=conclusion, verify_commands=tuple(commands))

    def with_refusal(self, refusal: Refusal) -> "Reading":
        """The reading once marked stories have been refused, which makes it `work` whatever the marks say."""
        stories = [story for story in self.done if story.key in refusal.stories]
        why = "; ".join(refusal.lines)
        if refusal.is_reviewers and len(refusal.findings) > 1:
            # They are long, and whoever relays this lists them.
            why = f"{one_line(refusal.lines[0])}; and {len(refusal.findings) - 1} more"
        conclusion = Conclusion(Verdict.WORK, Cause.STORY_REFUSED, subject=refusal.instruction, detail=why)
        if self.conclusion.cause is Cause.VERIFY_FAILED:
            conclusion = self.conclusion
        items = tuple(
            OpenItem(OpenKind.STORY, each.id, f"{each.ref} is marked done, but {why}", each.id) for each in stories
        )
        conclusion = conclusion._replace(names=tuple(story.ref for story in stories if story is not REQUEST))
        return self._replace(conclusion=conclusion, open=items + self.open, log=self.log._replace(refusal=refusal))

    def with_verification(self, results: Sequence[Verification]) -> "Reading":
        """The reading once the verify commands have run. A failure makes it `work`, whatever the marks say."""
        if not results:
            return self
        reading = self._replace(verification=tuple(results))
        if failed := [each for each in results if not each.passed]:
            items = tuple(OpenItem(OpenKind.VERIFY, each.command, f"{each.command} {each.result}") for each in failed)
            conclusion = Conclusion(
                Verdict.WORK, Cause.VERIFY_FAILED, subject=failed[0].command, detail=failed[0].result
            )
            return reading._replace(conclusion=conclusion, open=items + self.open)
        if self.verdict is Ending.COMPLETE:
            return reading._replace(conclusion=self.conclusion._replace(verified=True, amount=len(results)))
        return reading._replace(conclusion=self.conclusion._replace(verified=self.is_at_an_end))


_COUNTED_APART = {
    "stories_blocked": ("blocked story", "blocked stories"),
    "rows_unverifiable": ("unverifiable row", ""),
    "requirements_untraced": ("untraced requirement", ""),
    "stories_retired": ("retired story", "retired stories"),
    "stories_optional": ("optional task left open", "optional tasks left open"),
    "requirements_ruled_out": ("ruled-out requirement", ""),
    "criteria_without_row": ("criterion with no row", "criteria with no row"),
}


def counts_line(counts: Mapping[str, int]) -> str:
    """How much is done, and each kind of work that is set apart."""
    parts = [f"{counts.get('stories_done', 0)}/{counts.get('stories', 0)} stories done"]
    if counts.get("subtasks"):
        parts.append(f"{counts['subtasks_done']}/{counts['subtasks']} subtasks done")
    if counts.get("rows"):
        parts.append(f"{counts['rows_marked']}/{counts['rows']} rows marked")
    parts += [counted(counts[key], *nouns) for key, nouns in _COUNTED_APART.items() if counts.get(key)]
    return ", ".join(parts)
