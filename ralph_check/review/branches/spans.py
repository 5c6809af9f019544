"""Giving each of a branch's steps to a story, by the steps that tick or name one."""

from collections.abc import Sequence
from typing import NamedTuple


class Said(NamedTuple):
    """What one step says of the stories, by their keys."""

    has_work: bool
    ticked: Sequence[str] = ()
    named: Sequence[str] = ()
    reopened: Sequence[str] = ()


class StorySpan(NamedTuple):
    """Some steps in a row, up to and with the step `last`, and the stories whose work they are."""

    first: int
    last: int
    stories: Sequence[str]
    has_work: bool


def _owners(step: Said, built: set[str]) -> list[str]:
    """A tick outweighs a name, since a message may mention the story before or the story to come."""
    named = step.named if step.has_work else ()
    owners = [key for key in step.ticked if key not in built or key in named]
    if not set(owners) & set(named):
        owners += [key for key in named if not owners or key not in built]
    # Several late ticks say nothing of whose work this is.
    return owners or (list(step.ticked) if len(step.ticked) == 1 else [])


def _awaiting_work(steps: Sequence[Said], later: Sequence[Said]) -> list[str]:
    """Those stories of the next tick that no step with work in it speaks of."""
    spoken_of = {key for step in steps if step.has_work for key in (*step.named, *step.ticked)}
    return [key for key in next((step.ticked for step in later if step.ticked), ()) if key not in spoken_of]


def spans_of(steps: Sequence[Said]) -> list[StorySpan]:
    """Work goes to the next step that ticks or names a story. What comes after the last such step is in no span."""
    spans: list[StorySpan] = []
    built: set[str] = set()
    first, has_work = 0, False

    def close(last: int, stories: Sequence[str]) -> None:
        nonlocal first, has_work
        # A story that is opened again, and ticked with nothing done, must not pass for its earlier work.
        if spans and (not stories or (has_work and set(stories) == set(spans[-1].stories))):
            spans[-1] = spans[-1]._replace(last=last, has_work=has_work or spans[-1].has_work)
        else:
            spans.append(StorySpan(first, last, stories, has_work))
        built.update(stories)
        first, has_work = last + 1, False

    for number, step in enumerate(steps):
        built.difference_update(step.reopened)
        owners = _owners(step, built)
        if has_work and owners and not step.ticked and (others := _awaiting_work(steps, steps[number:])):
            close(number - 1, others)
        has_work = has_work or step.has_work
        if not has_work:
            owners = [key for key in owners if key not in built]
        if owners or (spans and not has_work):
            close(number, owners)
    return spans
