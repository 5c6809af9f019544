"""What a plan held when the loop was armed, and what has been removed or reworded since."""

from typing import Any, NamedTuple

from ralph_check.completion.reading import Open, Reading
from ralph_check.completion.traversal import untraced_requirements
from ralph_check.plans.model import COMPLETE, PENDING, Criterion, Plan, Scope, Story
from ralph_check.system.text import one_line


class _Change(NamedTuple):
    text: str
    hides_open_work: bool = False


def _open_rows(criterion: Criterion) -> int:
    return sum(not row.marked for row in criterion.rows)


def _is_counted(plan: Plan, story: Story) -> bool:
    epic = plan.documents.get(story.epic_id)
    return story.live and (epic is None or epic.live)


def plan_baseline(plan: Plan, scope: Scope) -> dict[str, Any]:
    """What the ledger keeps of a plan at arming: its wording, and which parts were open."""
    return {
        "stories": {
            story.key: {
                "ref": story.ref,
                "title": story.title,
                "open": story.status == PENDING,
                "criteria": [[each.id, each.text, len(each.rows), _open_rows(each)] for each in story.criteria],
            }
            for story in scope.stories(plan)
            if _is_counted(plan, story)
        },
        "untraced": {each.id: each.label for each in untraced_requirements(plan, scope)},
    }


def _criterion_changes(was: dict[str, Any], story: Story) -> list[_Change]:
    now = {each.id or each.text: each for each in story.criteria}
    # Criteria with no ids are known by their text, so a new text in place of an old one is a rewording.
    newcomers = len(now.keys() - {id_ or text for id_, text, _, _ in was["criteria"]})
    changes = []
    for id_, text, rows, open_rows in was["criteria"]:
        criterion = now.get(id_ or text)
        if criterion is None and (id_ or not newcomers):
            changes.append(_Change(f"a criterion of {story.ref} was removed: {text}", was["open"] or open_rows > 0))
        elif criterion is None or criterion.text != text:
            newcomers -= criterion is None
            changes.append(_Change(f"a criterion of {story.ref} was reworded from: {text}"))
        elif len(criterion.rows) < rows:
            changes.append(_Change(f"a coverage row of {story.ref} was removed: {text}", open_rows > 0))
    return changes


def _changes(baseline: dict[str, Any], plan: Plan, scope: Scope) -> list[_Change]:
    now = {story.key: story for story in scope.stories(plan)}
    # A story with no id whose title is new, in the place and with the criteria of an old one, is that one reworded.
    retitled = {
        (story.ref, *(each.text for each in story.criteria)): story
        for key, story in now.items()
        if story.title_key and key not in baseline.get("stories", {})
    }
    changes = []
    for key, was in baseline.get("stories", {}).items():
        story = now.get(key) or retitled.get((was["ref"], *(text for _, text, _, _ in was["criteria"])))
        name = f"story {was['ref']} {one_line(was['title'], 80)}"
        was_open = was["open"] or any(open_rows for *_, open_rows in was["criteria"])
        if story is None:
            changes.append(_Change(f"{name} was removed", was_open))
        elif not _is_counted(plan, story) and (story.status != COMPLETE or any(map(_open_rows, story.criteria))):
            changes.append(_Change(f"{name} was retired", was_open))
        else:
            changes += [_Change(f"{name} was reworded")] if story.title != was["title"] else []
            changes += _criterion_changes(was, story)
    required = {each.id for each in plan.requirements if not each.ruled_out}
    for id_, label in baseline.get("untraced", {}).items():
        changes += [] if id_ in required else [_Change(f"requirement {label} was removed or ruled out", True)]
    return changes


def with_plan_drift(reading: Reading, baseline: dict[str, Any]) -> Reading:
    """Name what has shrunk, and do not let deleted open work pass for finished work."""
    assert reading.plan
    changes = sorted(_changes(baseline, reading.plan, reading.scope), key=lambda change: not change.hides_open_work)
    hidden = tuple(Open("removed", "", change.text) for change in changes if change.hides_open_work)
    reading = reading._replace(drift=tuple(change.text for change in changes), open=reading.open + hidden)
    if hidden and reading.verdict in ("complete", "stop_empty", "no_epics", "stop_unverifiable"):
        action = (
            f"restore and finish the open work, or have a person arm again to accept that {one_line(hidden[0].text)}"
        )
        return reading._replace(verdict="work", action=action)
    return reading
