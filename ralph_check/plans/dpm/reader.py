"""Reading DPM's tables into the plan model."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from ralph_check.plans.dpm.database import RESTORE, is_database, private_copy
from ralph_check.plans.model import COMPLETE, PENDING, Criterion, Document, Plan, Requirement, Row, Story
from ralph_check.system.errors import RalphError

KNOWN_SCHEMAS = range(22, 28)

_SOURCE_TITLES = {"database": "live DPM database", "dump": "committed DPM dump, which may lag"}
_STATUSES = (PENDING, COMPLETE, "superseded", "withdrawn")
_CHECKABLE_LEVELS = {"unit", "integration", "feature", "manual"}
_RULE_SCOPES = ("ralph", "dpm:ralph", "all")
# Six characters, and not a NUL byte: that is what DPM hashes.
_HASH_SEPARATOR = "\\u0000"


def binding_hash(fragment: str, criterion: str) -> str:
    """The hash by which DPM ties a mark to the texts that it was made for."""
    return hashlib.sha256(f"{fragment}{_HASH_SEPARATOR}{criterion}{_HASH_SEPARATOR}".encode()).hexdigest()


def _expression(column: str) -> str:
    # SQLite lets any column hold any type.
    return f"CAST({column} AS TEXT)" if column == "id" or column.endswith("_id") else column


class Tables:
    """Rows by column name, whatever the schema's number says."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path

    def columns(self, table: str) -> set[str]:
        """A table's columns; none if there is no such table."""
        return {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}

    def rows(self, table: str, columns: str, order: str = "") -> Iterable[Any]:
        """`columns` are separated by spaces. One that ends in `?` reads as null where the table lacks it."""
        present = self.columns(table)
        wanted = columns.split()
        if missing := [name for name in wanted if name not in present and not name.endswith("?")]:
            lacks = f"no column {table}.{missing[0]}" if present else f"no table {table}"
            raise RalphError(
                f"{self.path} is not a DPM database that can be read: it has {lacks}",
                f"name a plan of DPM schema {KNOWN_SCHEMAS[0]} to {KNOWN_SCHEMAS[-1]}, or upgrade ralph-check",
            )
        if "id" in wanted:
            self._require_distinct_ids(table)
        selected = [_expression(name) if (name := each.rstrip("?")) in present else "NULL" for each in wanted]
        ordering = f" ORDER BY {order}" if order in present else ""
        return self._connection.execute(f"SELECT {', '.join(selected)} FROM {table}{ordering}")

    def _require_distinct_ids(self, table: str) -> None:
        query = f"SELECT count(*) - count(DISTINCT nullif({_expression('id')}, '')) FROM {table}"
        if self._connection.execute(query).fetchone()[0]:
            raise RalphError(f"{self.path} is damaged: the table {table} has a blank or duplicate id", RESTORE)

    def require(self, ids: Iterable[str], known: Container[str], what: str) -> None:
        """Refuse rows that point at nothing, as in a dump that was cut short: they could hide open work."""
        for each in ids:
            if each not in known:
                named = each or "with a blank id"
                raise RalphError(f"{self.path} is torn: its rows refer to the {what} {named}, which it lacks", RESTORE)

    def status(self, status: str, what: str) -> str:
        """`status` itself. Raises RalphError if it is one that we do not know, which could hide open work."""
        if status not in _STATUSES:
            raise RalphError(f"{self.path}: {what} has the unknown status {status!r}", "upgrade ralph-check")
        return status


def _whole(number: object) -> int:
    return number if isinstance(number, int) else 0


def _blockers(tables: Tables) -> dict[str, tuple[str, ...]]:
    gating = {kind for kind, gates in tables.rows("dependency_kind", "kind gates_work") if gates}
    blockers: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for kind, from_document, from_story, to_document, to_story in tables.rows(
        "dependency", "kind source_document_id source_story_id target_document_id target_story_id"
    ):
        # DPM accepts an edge from a story to an epic, and then ignores it.
        if kind in gating and (to_story or from_document):
            blockers[to_story or to_document][from_document or from_story] = None
    return {target: tuple(sources) for target, sources in blockers.items()}


def _documents(tables: Tables, blockers: dict[str, tuple[str, ...]]) -> dict[str, Document]:
    rows = list(tables.rows("document", "id kind number sequence title status parent_id archived_at"))
    numbers = {row[0]: _whole(row[2]) for row in rows}
    documents = [
        Document(
            id=id_,
            kind=kind,
            ref=f"{numbers.get(parent, 0):02}-{_whole(sequence):02}" if number is None else f"{_whole(number):02}",
            number=_whole(sequence if number is None else number),
            title=str(title),
            status=tables.status(status, f"{kind} {id_}") if kind == "epic" else status,
            parent_id=parent or "",
            archived=archived is not None,
            blockers=blockers.get(id_, ()),
        )
        for id_, kind, number, sequence, title, status, parent, archived in rows
    ]
    return {each.id: each for each in sorted(documents, key=lambda each: (numbers.get(each.parent_id, 0), each.number))}


def _criteria(tables: Tables, requirements: Container[str]) -> dict[str, list[Criterion]]:
    """Each story's live criteria, with their live rows."""
    modes = {tag for tag, kind in tables.rows("test_approach", "tag kind") if kind == "mode"}
    levels = defaultdict(list)
    for criterion_id, tag in tables.rows("story_criterion_approach", "story_criterion_id tag"):
        if tag not in modes:
            levels[criterion_id].append(str(tag))
    listed = list(tables.rows("story_criterion", "id story_id text superseded_at? warrant_adr_id?", "position"))
    texts = {criterion[0]: str(criterion[2]) for criterion in listed}
    rows = defaultdict(list)
    for id_, requirement, criterion_id, fragment, verified_at, bound, retired_at in tables.rows(
        "coverage", "id requirement_id story_criterion_id spec_fragment verified_at binding_hash retired_at?"
    ):
        if retired_at is None:
            has_mark = verified_at is not None
            stale = has_mark and bound != binding_hash(fragment, texts.get(criterion_id, ""))
            rows[criterion_id].append(Row(id_, requirement, has_mark and not stale, stale))
    tables.require(rows, texts, "criterion")
    tables.require((row.requirement_id for each in rows.values() for row in each), requirements, "requirement")
    criteria = defaultdict(list)
    for id_, story_id, _, superseded_at, warrant in listed:
        if superseded_at is None:
            tags = levels.get(id_, [])
            checkable = not tags or not _CHECKABLE_LEVELS.isdisjoint(tags)
            criteria[story_id].append(
                Criterion(id_, texts[id_], checkable, tuple(tags), tuple(rows.get(id_, ())), needs_row=not warrant)
            )
    return criteria


def _rules(tables: Tables, documents: dict[str, Document]) -> tuple[str, ...]:
    if not tables.columns("library_scope"):
        return ()
    scoped = {
        id_ for id_, scope in tables.rows("library_scope", "document_id scope") if str(scope).lower() in _RULE_SCOPES
    }
    sections = defaultdict(list)
    for id_, heading, body, superseded_at in tables.rows(
        "document_section", "document_id heading body superseded_at?", "position"
    ):
        if id_ in scoped and superseded_at is None:
            sections[id_].append(f"{heading}: {body}")
    return tuple(text for document in documents.values() if document.live for text in sections.get(document.id, ()))


def _plan(tables: Tables, source: str) -> Plan:
    schema = max((_whole(version) for (version,) in tables.rows("schema_version", "version")), default=0)
    blockers = _blockers(tables)
    documents = _documents(tables, blockers)
    requirements = {
        id_: Requirement(
            id=id_,
            spec_id=spec_id,
            label=str(label),
            text=str(text),
            environmental=kind == "environmental_requirement",
            ruled_out=moscow == "wont" or bool(exclusion),
        )
        for id_, spec_id, label, text, kind, moscow, exclusion in tables.rows(
            "requirement", "id spec_id label text class moscow exclusion", "position"
        )
    }
    criteria = _criteria(tables, requirements)
    listed = list(tables.rows("story", "id epic_id number title status status_note plan", "number"))
    tables.require((story[1] for story in listed), documents, "epic")
    place = {id_: index for index, id_ in enumerate(documents)}
    stories = {
        id_: Story(
            id=id_,
            ref=f"{documents[epic_id].ref}.{number}",
            number=_whole(number),
            title=str(title),
            status=tables.status(status, f"story {id_}"),
            criteria=tuple(criteria.get(id_, ())),
            blockers=blockers.get(id_, ()),
            epic_id=epic_id,
            note=str(note or ""),
            plan_gate=bool(gate),
        )
        for id_, epic_id, number, title, status, note, gate in sorted(listed, key=lambda story: place[story[1]])
    }
    tables.require(criteria, stories, "story")
    tables.require(
        (each for sources in blockers.values() for each in sources), stories.keys() | documents.keys(), "blocker"
    )
    unknown = f"DPM schema {schema} is unknown to this ralph-check, but has all the columns that it needs"
    warnings = () if schema in KNOWN_SCHEMAS else (unknown,)
    return Plan(
        format_name="dpm",
        source=source,
        source_title=_SOURCE_TITLES[source],
        path=tables.path,
        stories=stories,
        documents=documents,
        requirements=tuple(requirements.values()),
        warnings=warnings,
        rules=_rules(tables, documents),
    )


def read_dpm(path: Path) -> Plan:
    """The plan in a DPM database or dump. Raises RalphError if it cannot be read whole."""
    with private_copy(path) as connection:
        return _plan(Tables(connection, path), "database" if is_database(path) else "dump")
