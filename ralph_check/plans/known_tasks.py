"""Knowing a checklist's task again after an agent has moved it, or added a remark to its text."""

import re
from collections import defaultdict
from collections.abc import Mapping

from ralph_check.plans.model import Plan, Story

# As in "DONE 2026-03-01: Add the exporter".
_MOST_WORDS_BEFORE = 6
_MOST_WORDS = 200


def words_of(text: str) -> tuple[str, ...]:
    """A text as it is compared: without case, emphasis or punctuation."""
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


def has_only_grown(before: str, now: str) -> bool:
    """Whether a text still has all its words, in their order."""
    remaining = iter(words_of(now))
    return all(word in remaining for word in words_of(before))


def _earlier_ids(newcomers: list[Story], missing: Mapping[str, str]) -> dict[str, str]:
    """For each newcomer that holds the text of a missing task, that task's id."""
    by_words: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for key, title in reversed(list(missing.items())):
        by_words[words_of(title)[:_MOST_WORDS]].append(key)
    lengths, earlier = sorted(set(map(len, by_words)) - {0}, reverse=True), {}
    for story in newcomers:
        if keys := by_words.get(words_of(story.title)):
            earlier[story.id] = keys.pop()
    for story in (story for story in newcomers if story.id not in earlier):
        # A line that was wrapped anew goes on in the description.
        words = words_of(f"{story.title} {story.description}")
        runs = (words[start : start + length] for length in lengths for start in range(_MOST_WORDS_BEFORE + 1))
        if keys := next(filter(None, map(by_words.get, runs)), None):
            earlier[story.id] = keys.pop()
    return earlier


def known_again(plan: Plan, known: Mapping[str, str]) -> Plan:
    """The plan, with each task under the id by which a run knows it. `known` maps such ids to their titles."""
    if not plan.has_ids_from_text:
        return plan
    every = [*plan.stories.values(), *plan.records]
    present = {story.id for story in every}
    missing = {key: title for key, title in known.items() if key not in present}
    earlier = _earlier_ids([story for story in every if story.id not in known] if missing else [], missing)
    revived = [story for story in plan.records if story.id in known or story.id in earlier]
    if not earlier and not revived:
        return plan

    def renamed(story_id: str) -> str:
        return earlier.get(story_id, story_id)

    stories = (
        story._replace(
            id=renamed(story.id),
            ref=renamed(story.id),
            is_ref_in_title=story.is_ref_in_title and story.id not in earlier,
            id_in_file=story.id_in_file or story.id,
            part_of=renamed(story.part_of),
            parts=tuple(map(renamed, story.parts)),
            blockers=tuple(map(renamed, story.blockers)),
        )
        for story in (*plan.stories.values(), *revived)
    )
    records = tuple(story for story in plan.records if story.id not in known and story.id not in earlier)
    return plan._replace(stories={story.id: story for story in stories}, records=records)
