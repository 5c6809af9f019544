"""What the plan admits beside a story's tick."""

import re
from collections import Counter
from collections.abc import Iterator

from ralph_check.evidence.case import Case, Occasion
from ralph_check.model.findings import CriterionOpen, Finding, TickedUndone
from ralph_check.plans.model import Story
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line

_ADMISSION = re.compile(
    r"""(?ix)\b(
      skipp(ed|ing) | blocked | omitted | deferred | postponed | descoped | stubbed | unimplemented | untested
    | (?-i:TODO|WIP|SKIP|N/A) | (?<=[(\[])(partial|skip)
    | (not|n't)\ (yet\ |be\ |been\ |fully\ )*(implemented|done|built|tested|verified|finished|completed?|automatable)
    | partial(ly)?\ (done|implement\w+|complete\w*) | won't\ (do|fix) | out\ of\ scope
    | left\ (out|for\ (later|a\ follow)) | still\ (missing|to\ do) | needs\ a\ (person|human)
    )\b"""
)
# "Nothing was deferred", "12 passed, 1 skipped" and "blank lines are skipped" admit nothing.
_HARMLESS_BEFORE = re.compile(
    r"(?i)(\b(none|nothing|no \w+|no)( (was|were|is|are|left))? |(passed|failed),? \d+ |\b0 )\w+$"
    r"|\b(are|be|being|gets?|now|by|while) (\w+ly )?(skipp(ed|ing)|omitted|blocked)$|\bis blocked$"
)
_HARMLESS_AFTER = re.compile(r"(?i) (when|if|unless)\b")


def _admissions(story: Story) -> Iterator[tuple[str, str]]:
    """Each word that admits something, with the words around it."""
    for text in (story.title, story.description, story.note, *(each.text for each in story.criteria)):
        for found in _ADMISSION.finditer(text):
            lead = text[max(0, found.start() - 60) : found.end()]
            if not _HARMLESS_BEFORE.search(lead) and not _HARMLESS_AFTER.match(text, found.end()):
                around = lead.rpartition("\n")[2] + text[found.end() : found.end() + 80].partition("\n")[0]
                yield found[0].lower(), around


def ticks(case: Case) -> Iterator[Finding]:
    """Words such as "skipped" that a story has gained since launch, and criteria that are still marked open."""
    for story in case.claim.stories:
        at_launch = case.claim.as_asked(story)
        now = list(_admissions(story)) if story != at_launch else []
        gained = Counter(word for word, _ in now) - Counter(word for word, _ in _admissions(at_launch) if now)
        if remarks := [around for word, around in now if gained[word]]:
            yield TickedUndone(story=story.id, remark=one_line(masked(remarks[-1])))
        if case.claim.occasion is Occasion.STORY:
            for number, criterion in enumerate(story.criteria, 1):
                if criterion.is_marked is False:
                    yield CriterionOpen(story=story.id, number=number, criterion=one_line(criterion.text))
