"""Reading `prd.json` in the dialects that people write it in."""

import functools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.plans.cycles import find_cycle
from ralph_check.plans.model import CANCELLED, COMPLETE, PENDING, Criterion, Plan, Selection, Story
from ralph_check.plans.nested_stories import early_mark_warnings, with_parts
from ralph_check.plans.prd import SIZE_LIMIT, taskmaster
from ralph_check.plans.prd.json_values import (
    DONE_FIELDS,
    STORY_LISTS,
    as_list,
    as_priority,
    as_text,
    fields_of,
    first_of,
    plain_key,
    story_list_key,
)
from ralph_check.plans.unread import refuse_other_data
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_plan_file
from ralph_check.system.json_text import Place
from ralph_check.system.text import counted, one_line, shown_cycle, some_of

_DEPENDENCIES = ("dependson", "dependencies", "blockedby")
_DONE_WORDS = ("completed", "complete", "done", "passed")
_CRITERIA = ("acceptancecriteria", "criteria", "steps", "acceptance")


class Prd(NamedTuple):
    """A plan, with where each story lies in its file."""

    plan: Plan
    places: dict[str, Place]


def json_start(text: str) -> int:
    """Where the JSON begins: after one stray line, if the file opens with one."""
    found = re.match(r"\s*+(?:[^\s\[{\"][^\n]*+\n\s*+)?(?=[\[{])", text)
    return found.end() if found else 0


def _says_done(key: str, value: object) -> bool:
    return value is True or (key == "status" and str(value).strip().lower() in _DONE_WORDS)


class _Reader(NamedTuple):
    path: Path
    warnings: list[str]
    commands: list[str]
    titles: Counter[str]
    places: dict[str, Place]
    in_progress: set[str]

    def is_done(self, story_id: str, fields: dict[str, Any]) -> bool:
        key = next((key for key in DONE_FIELDS if key in fields), None)
        if key is None:
            return False
        done = _says_done(key, fields[key])
        if key != "status" and not isinstance(fields[key], bool | None):
            self.warnings.append(
                f"{story_id} has {key} set to {one_line(json.dumps(fields[key]), 30)}; only true is a pass"
            )
        elif "status" in fields and _says_done("status", fields["status"]) != done:
            self.warnings.append(f"{story_id} has {key} and status that disagree; {key} decides")
        return done

    def criteria(self, story_id: str, fields: dict[str, Any], done: bool) -> tuple[Criterion, ...]:
        criteria = []
        for entry in as_list(first_of(fields, *_CRITERIA)):
            parts = fields_of(entry)
            self.commands.extend(map(as_text, as_list(parts.get("testcommand"))))
            text = as_text(first_of(parts, "text", "description", "title") or entry)
            mark = next((parts[key] for key in DONE_FIELDS if key in parts), None)
            is_marked = None if mark is None else mark is True or _says_done("status", mark)
            if done and is_marked is False:
                self.warnings.append(f"{story_id} is marked done, but its criterion is not: {one_line(text, 80)}")
            criteria.append(Criterion(as_text(parts.get("id")), text, is_marked=is_marked))
        if strategy := as_text(fields.get("teststrategy")).strip():
            criteria.append(Criterion("", strategy))
        return tuple(criteria)

    def story(self, position: int, entry: object, subtask_id: str = "") -> Story:
        if not isinstance(entry, dict):
            raise RalphError(f"{self.path}: story {position} is not an object", "give it an id, a title and passes")
        fields = fields_of(entry)
        story_id = subtask_id or as_text(fields.get("id")).strip() or f"#{position}"
        # An id travels to the agent in a variable, which can hold neither.
        if re.search(r"[\0\ud800-\udfff]", story_id):
            raise RalphError(f"{self.path}: story {position} has the id {story_id[:40]!a}", "use printable characters")
        title = as_text(first_of(fields, "title", "name", "description"))
        if not subtask_id:
            self.titles[title] += 1
        done = self.is_done(story_id, fields)
        commands_before = len(self.commands)
        self.commands.extend(map(as_text, as_list(first_of(fields, "testcommands", "testcommand"))))
        priority = as_priority(fields.get("priority"))
        if priority is None and fields.get("priority") is not None:
            self.warnings.append(f"{story_id} has a priority that cannot be ranked, so it goes last")
        status = plain_key(as_text(fields.get("status")).strip())
        if status == "inprogress":
            self.in_progress.add(story_id)
        blocked = fields.get("blocked") is True or status == "blocked"
        reason = as_text(first_of(fields, "blockedreason", "blockreason", "reason", "notes")) or "no reason given"
        if status == "deferred":
            blocked, reason = True, "it is deferred"
        not_done = CANCELLED if status in ("cancelled", "canceled") else PENDING
        criteria = self.criteria(story_id, fields, done)
        return Story(
            id=story_id,
            ref=story_id,
            number=position,
            title=title,
            title_key=f"#{self.titles[title]} {title}" if story_id == f"#{position}" else "",
            status=COMPLETE if done else not_done,
            criteria=criteria,
            blockers=tuple(
                dict.fromkeys(as_text(each).strip() for key in _DEPENDENCIES for each in as_list(fields.get(key)))
            ),
            priority=math.inf if priority is None else priority,
            description="\n\n".join(filter(None, (as_text(fields.get(key)) for key in ("description", "details")))),
            note=as_text(fields.get("notes")),
            flagged=reason if blocked else "",
            is_begun=not done and (status == "inprogress" or any(each.is_marked for each in criteria)),
            commands=tuple(dict.fromkeys(self.commands[commands_before:])),
        )

    def with_subtasks(self, story: Story, entry: object, place: Place, has_subtasks: bool) -> Iterator[Story]:
        self.places[story.id] = place
        yield story
        for subtask_id, steps, subtask in taskmaster.subtasks_of(entry, story.id) if has_subtasks else ():
            part = self.story(story.number, subtask, subtask_id)._replace(part_of=story.id)
            yield from self.with_subtasks(part, subtask, (*place, *steps), has_subtasks)

    def stories(self, entries: list[object], place: Place, has_subtasks: bool) -> dict[str, Story]:
        tasks = _numbered([self.story(position, entry) for position, entry in enumerate(entries, 1)])
        listed = [
            story
            for index, task in enumerate(tasks)
            for story in self.with_subtasks(task, entries[index], (*place, index), has_subtasks)
        ]
        if repeated := [story_id for story_id, times in Counter(story.id for story in listed).items() if times > 1]:
            raise RalphError(
                f"{self.path} has the duplicate id {some_of(repeated)}", "give each story an id of its own"
            )
        stories = taskmaster.linked({story.id: story for story in listed}, self.in_progress)
        self.check_dependencies(stories)
        stories = with_parts(stories.values())
        if any(story.awaits_parts or story.status == CANCELLED for story in stories.values()):
            stories = {story.id: taskmaster.released(story, stories) for story in stories.values()}
        return stories

    def check_dependencies(self, stories: dict[str, Story]) -> None:
        for story in stories.values():
            if missing := [each for each in story.blockers if each not in stories]:
                raise RalphError(
                    f"{self.path}: {story.id} has a dangling dependency on {some_of(missing)}, which is no story's id",
                    "correct the id, or remove the dependency",
                )
            early = [each for each in story.blockers if stories[each].status == PENDING]
            if story.status == COMPLETE and early and not story.part_of:
                self.warnings.append(f"{story.id} is done before its dependency {some_of(early)}")
        # Real files have cycles among finished subtasks. One among open ones shows as a blocked plan.
        links = {story.id: () if story.part_of else story.blockers for story in stories.values()}
        if cycle := find_cycle(links):
            raise RalphError(
                f"{self.path} has a circular dependency: {shown_cycle(cycle)}", "remove one link of the cycle"
            )


def _numbered(stories: list[Story]) -> list[Story]:
    """Stories take the numbers in their ids where those are all distinct, and else keep their positions."""
    numbers = [int(found[0]) for story in stories if (found := re.search(r"[0-9]{1,9}", story.id))]
    if len(set(numbers)) != len(stories):
        return stories
    return [story._replace(number=number) for story, number in zip(stories, numbers, strict=True)]


def _document(text: str, path: Path) -> Any:
    start = json_start(text)
    try:
        # Blanks stand in for a stray line, so that errors keep their line and column.
        return parse_json(re.sub(r"[^\n]", " ", text[:start]) + text[start:], path)
    except RalphError:
        refuse_other_data(text, path)
        raise


def _story_list(document: object, text: str, path: Path) -> str | None:
    """The key of the one story list; None for a bare array."""
    key = story_list_key(document)
    if key is None and not isinstance(document, list):
        refuse_other_data(text, path)
        raise RalphError(f"{path} has no story list", "add a userStories, stories, tasks or features list")
    for other, value in mapping(document).items():
        if other == key or plain_key(other) not in STORY_LISTS:
            continue
        if any(name in fields_of(entry) for entry in sequence(value) for name in DONE_FIELDS):
            raise RalphError(f"{path} has two story lists, {key} and {other}", "merge them, or rename one")
    return key


# The runner reads its plan several times in each iteration.
@functools.lru_cache(maxsize=1)
def parse_with_places(text: str, path: Path, tag: str) -> Prd:
    """As `parse_prd`, with where each story lies."""
    document = _document(text, path)
    reader = _Reader(path, warnings=[], commands=[], titles=Counter(), places={}, in_progress=set())
    if text[: json_start(text)].strip():
        reader.warnings.append("the line before the opening brace was ignored")
    if tag or story_list_key(document) is None:
        tag = taskmaster.chosen_tag(document, path, tag)
        document = document[tag] if tag else document
    key = _story_list(document, text, path)
    entries = sequence(document[key] if key else document)
    is_taskmaster = bool(tag) or (key == "tasks" and taskmaster.is_taskmaster(entries))
    stories = reader.stories(entries, tuple(filter(None, (tag, key))), has_subtasks=is_taskmaster)
    top = fields_of(document)
    done = sum(story.status == COMPLETE and not story.part_of for story in stories.values())
    claimed = first_of(fields_of(top.get("metadata")), "completedstories", "completed", "done")
    if type(claimed) is int and claimed != done:
        reader.warnings.append(f"its metadata counts {claimed} stories done, but the stories say {done}")
    name = first_of(top, "project", "name", "projectname")
    cancelled = sum(story.status == CANCELLED for story in stories.values())
    plan = Plan(
        format_name="prd",
        source="prd",
        source_title="Taskmaster" if is_taskmaster else "PRD",
        path=path,
        stories=stories,
        documents={},
        warnings=(*reader.warnings, *early_mark_warnings(stories.values())),
        name=as_text(fields_of(name).get("name") or name),
        description=as_text(top.get("description")),
        context=as_text(top.get("basecontext")),
        branch=as_text(top.get("branchname")).strip(),
        commands=tuple(dict.fromkeys([*map(as_text, as_list(top.get("verifycommands"))), *reader.commands])),
        verify_commands=tuple(map(as_text, as_list(top.get("verifycommands")))),
        selection=Selection(tag),
        is_working_list=is_taskmaster,
        has_subtasks=is_taskmaster,
        left_open=counted(cancelled, "cancelled story", "cancelled stories") if cancelled else "",
    )
    return Prd(plan, reader.places)


def parse_prd(text: str, path: Path, tag: str = "") -> Plan:
    """The plan in a PRD's text, or under one of its tags. Raises RalphError, naming `path`, if it cannot be read."""
    return parse_with_places(text, path, tag).plan


def read_prd(path: Path, tag: str = "") -> Plan:
    """The plan in a PRD file. Raises RalphError if it cannot be read whole."""
    return parse_prd(read_plan_file(path, SIZE_LIMIT).text, path, tag)
