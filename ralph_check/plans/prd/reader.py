"""Reading `prd.json` in the dialects that people write it in."""

import functools
import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.plans.cycles import find_cycle, shown_cycle
from ralph_check.plans.model import COMPLETE, PENDING, Criterion, Plan, Story
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_file
from ralph_check.system.text import one_line, some_of

# Keys are compared in lower case, without `_` or `-`. In each list the first that is present decides.
STORY_LISTS = ("userstories", "stories", "tasks", "features")
DONE_FIELDS = ("passes", "complete", "completed", "done", "status")
_DEPENDENCIES = ("dependson", "dependencies", "blockedby")
_DONE_WORDS = ("completed", "complete", "done", "passed")
_PRIORITY_WORDS = {"critical": 0, "highest": 0, "urgent": 0, "high": 1, "must": 1, "medium": 2, "normal": 2}
_PRIORITY_WORDS |= {"should": 2, "low": 3, "could": 3, "lowest": 4}


def plain_key(key: str) -> str:
    """A key as it is compared: in lower case, without `_` or `-`."""
    return key.lower().replace("_", "").replace("-", "")


def _fields(value: object) -> dict[str, Any]:
    return {plain_key(key): each for key, each in mapping(value).items()}


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def _text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(value: object) -> list[Any]:
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]


def json_start(text: str) -> int:
    """Where the JSON begins: after one stray line, if the file opens with one."""
    found = re.match(r"\s*+(?:[^\s\[{\"][^\n]*+\n\s*+)?(?=[\[{])", text)
    return found.end() if found else 0


def _says_done(key: str, value: object) -> bool:
    return value is True or (key == "status" and str(value).strip().lower() in _DONE_WORDS)


def _priority(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(max(-1e15, min(value, 1e15))) if value == value else None
    if number := re.match(r"(?i)\s*p?(-?\d{1,15}(\.\d{1,15})?)", _text(value)):
        return float(number[1])
    return next(
        (_PRIORITY_WORDS[word] for word in re.findall("[a-z]+", _text(value).lower()) if word in _PRIORITY_WORDS), None
    )


class _Reader(NamedTuple):
    path: Path
    warnings: list[str]
    commands: list[str]
    titles: Counter[str]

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
        for entry in _listed(_first(fields, "acceptancecriteria", "criteria", "steps")):
            parts = _fields(entry)
            self.commands.extend(map(_text, _listed(parts.get("testcommand"))))
            text = _text(_first(parts, "text", "description", "title") or entry)
            if done and parts.get("passes") is False:
                self.warnings.append(f"{story_id} is marked done, but its criterion is not: {one_line(text, 80)}")
            criteria.append(Criterion(_text(parts.get("id")), text))
        return tuple(criteria)

    def story(self, position: int, entry: object) -> Story:
        if not isinstance(entry, dict):
            raise RalphError(f"{self.path}: story {position} is not an object", "give it an id, a title and passes")
        fields = _fields(entry)
        story_id = _text(fields.get("id")).strip() or f"#{position}"
        # An id travels to the agent in a variable, which can hold neither.
        if re.search(r"[\0\ud800-\udfff]", story_id):
            raise RalphError(f"{self.path}: story {position} has the id {story_id[:40]!a}", "use printable characters")
        title = _text(_first(fields, "title", "name", "description"))
        self.titles[title] += 1
        done = self.is_done(story_id, fields)
        commands_before = len(self.commands)
        self.commands.extend(map(_text, _listed(_first(fields, "testcommands", "testcommand"))))
        priority = _priority(fields.get("priority"))
        if priority is None and fields.get("priority") is not None:
            self.warnings.append(f"{story_id} has a priority that cannot be ranked, so it goes last")
        blocked = fields.get("blocked") is True or _text(fields.get("status")).lower() == "blocked"
        reason = _text(_first(fields, "blockedreason", "blockreason", "reason", "notes")) or "no reason given"
        criteria = self.criteria(story_id, fields, done)
        return Story(
            id=story_id,
            ref=story_id,
            number=position,
            title=title,
            title_key=f"#{self.titles[title]} {title}" if story_id == f"#{position}" else "",
            status=COMPLETE if done else PENDING,
            criteria=criteria,
            blockers=tuple(
                dict.fromkeys(_text(each).strip() for key in _DEPENDENCIES for each in _listed(fields.get(key)))
            ),
            priority=math.inf if priority is None else priority,
            description=_text(fields.get("description")),
            note=_text(fields.get("notes")),
            flagged=reason if blocked else "",
            commands=tuple(dict.fromkeys(self.commands[commands_before:])),
        )

    def check_dependencies(self, stories: dict[str, Story]) -> None:
        for story in stories.values():
            if missing := [each for each in story.blockers if each not in stories]:
                raise RalphError(
                    f"{self.path}: {story.id} has a dangling dependency on {some_of(missing)}, which is no story's id",
                    "correct the id, or remove the dependency",
                )
            if story.status == COMPLETE and (
                early := [each for each in story.blockers if stories[each].status != COMPLETE]
            ):
                self.warnings.append(f"{story.id} is done before its dependency {some_of(early)}")
        if cycle := find_cycle({story.id: story.blockers for story in stories.values()}):
            raise RalphError(
                f"{self.path} has a circular dependency: {shown_cycle(cycle)}", "remove one link of the cycle"
            )


def _numbered(stories: list[Story]) -> list[Story]:
    """Stories take the numbers in their ids where those are all distinct, and else keep their positions."""
    numbers = [int(found[0]) for story in stories if (found := re.search(r"[0-9]{1,9}", story.id))]
    if len(set(numbers)) != len(stories):
        return stories
    return [story._replace(number=number) for story, number in zip(stories, numbers, strict=True)]


def story_list_key(document: object) -> str | None:
    """The key of the story list; a list with stories is preferred to an empty one."""
    lists = {plain_key(key): key for key, value in mapping(document).items() if isinstance(value, list)}
    keys = [lists[name] for name in STORY_LISTS if name in lists]
    with_stories = [key for key in keys if mapping(document)[key]]
    return next(iter(with_stories or keys), None)


# The runner reads its plan several times in each iteration.
@functools.lru_cache(maxsize=1)
def parse_prd(text: str, path: Path) -> Plan:
    """The plan in a PRD's text. Raises RalphError, naming `path`, if it cannot be read whole."""
    start = json_start(text)
    # Blanks stand in for a stray line, so that errors keep their line and column.
    document = parse_json(re.sub(r"[^\n]", " ", text[:start]) + text[start:], path)
    reader = _Reader(path, warnings=[], commands=[], titles=Counter())
    if text[:start].strip():
        reader.warnings.append("the line before the opening brace was ignored")
    key = story_list_key(document)
    if key is None and not isinstance(document, list):
        raise RalphError(f"{path} has no story list", "add a userStories, stories, tasks or features list")
    for other, value in mapping(document).items():
        has_marks = any(name in _fields(entry) for entry in sequence(value) for name in DONE_FIELDS)
        if other != key and plain_key(other) in STORY_LISTS and has_marks:
            raise RalphError(f"{path} has two story lists, {key} and {other}", "merge them, or rename one")
    entries = sequence(document[key] if key else document)
    listed = _numbered([reader.story(position, entry) for position, entry in enumerate(entries, 1)])
    if repeated := [story_id for story_id, times in Counter(story.id for story in listed).items() if times > 1]:
        raise RalphError(f"{path} has the duplicate id {some_of(repeated)}", "give each story an id of its own")
    stories = {story.id: story for story in listed}
    reader.check_dependencies(stories)
    top = _fields(document)
    done = sum(story.status == COMPLETE for story in listed)
    claimed = _first(_fields(top.get("metadata")), "completedstories", "completed", "done")
    if type(claimed) is int and claimed != done:
        reader.warnings.append(f"its metadata counts {claimed} stories done, but the stories say {done}")
    name = _first(top, "project", "name", "projectname")
    return Plan(
        format_name="prd",
        source="prd",
        source_title="PRD",
        path=path,
        stories=stories,
        documents={},
        warnings=tuple(reader.warnings),
        name=_text(_fields(name).get("name") or name),
        description=_text(top.get("description")),
        context=_text(top.get("basecontext")),
        branch=_text(top.get("branchname")).strip(),
        commands=tuple(dict.fromkeys([*map(_text, _listed(top.get("verifycommands"))), *reader.commands])),
        verify_commands=tuple(map(_text, _listed(top.get("verifycommands")))),
    )


def read_prd(path: Path) -> Plan:
    """The plan in a PRD file. Raises RalphError if it cannot be read whole."""
    return parse_prd(read_file(path, SIZE_LIMIT).text, path)
