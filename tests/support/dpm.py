"""Building small DPM plans, with only the columns that we read."""

import hashlib
import sqlite3
from pathlib import Path

_TABLES = """
CREATE TABLE schema_version (version);
CREATE TABLE test_approach (tag, kind);
CREATE TABLE dependency_kind (kind, gates_work);
CREATE TABLE dependency (kind, source_document_id, source_story_id, target_document_id, target_story_id);
CREATE TABLE document (id, kind, number, sequence, title, status, parent_id, archived_at);
CREATE TABLE requirement (id, spec_id, label, class, moscow, exclusion, text);
CREATE TABLE story (id PRIMARY KEY, epic_id, number, title, status, status_note, plan);
CREATE TABLE story_criterion (id, story_id, text, superseded_at, warrant_adr_id);
CREATE TABLE story_criterion_approach (story_criterion_id, tag);
CREATE TABLE coverage (id, requirement_id, story_criterion_id, spec_fragment, verified_at, binding_hash, retired_at);
CREATE TABLE session (id, skill, state, superseded_by, updated_at);
CREATE TABLE library_scope (document_id, scope);
CREATE TABLE document_section (document_id, heading, body, superseded_at);
INSERT INTO test_approach VALUES ('unit', 'level'), ('manual', 'level'), ('target', 'level');
INSERT INTO test_approach VALUES ('soak', 'level'), ('tdd', 'mode');
INSERT INTO dependency_kind VALUES ('blocks', 1), ('builds_on', 0);
"""


def _hash(text):
    return hashlib.sha256(f"fragment\\u0000{text}\\u0000".encode()).hexdigest()


class Dpm:
    """Starts with spec `s1`, its requirement `FR1`, and its epic `e1`."""

    def __init__(self, schema=24):
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        self.db.executescript(_TABLES)
        self._stories = 0
        self.add("schema_version", schema).spec(1).requirement("FR1").epic(1)

    def add(self, table, *values):
        self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
        return self

    def sql(self, statement):
        self.db.executescript(statement)
        return self

    def spec(self, number):
        return self.add("document", f"s{number}", "spec", number, None, f"Spec {number}", "pending", None, None)

    def epic(self, number, spec=1, status="pending", archived=None):
        name = f"e{number}" if spec == 1 else f"s{spec}e{number}"
        return self.add("document", name, "epic", None, number, f"Epic {number}", status, f"s{spec}", archived)

    def requirement(self, label, moscow="must", exclusion=None, kind="functional", text="It exports."):
        return self.add("requirement", label, "s1", label, kind, moscow, exclusion, text)

    def story(self, status="pending", marked=None, tags=("unit",), epic="e1", covers="FR1", gate=0, text=None):
        """Story `tN` with one criterion `cN`, and a row for `covers` unless that is None."""
        self._stories = n = self._stories + 1
        text, marked = text or f"Check {n} holds.", status == "complete" if marked is None else marked
        self.add("story", f"t{n}", epic, n, f"Story {n}", status, None, gate)
        self.add("story_criterion", f"c{n}", f"t{n}", text, None, None)
        for tag in tags:
            self.add("story_criterion_approach", f"c{n}", tag)
        if covers:
            self.add(
                "coverage",
                f"r{n}",
                covers,
                f"c{n}",
                "fragment",
                "" if marked else None,
                _hash(text) if marked else None,
                None,
            )
        return self

    def edge(self, source, target, kind="blocks"):
        ends = [part for end in (source, target) for part in ((None, end) if end.startswith("t") else (end, None))]
        return self.add("dependency", kind, *ends)

    def save(self, path=".dpm/dpm.db"):
        path = Path(path).absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("\n".join(self.db.iterdump()).encode() if path.suffix == ".sql" else self.db.serialize())
        return path


def finish_everything(path=".dpm/dpm.db", epics=True):
    """Do to a database, ours or a real one, what DPM does when all of its work is done."""
    connection = sqlite3.connect(path)
    with connection:
        query = (
            "SELECT v.id, v.spec_fragment, c.text FROM coverage v JOIN story_criterion c ON c.id = v.story_criterion_id"
        )
        for row, fragment, text in connection.execute(query).fetchall():
            bound = hashlib.sha256(f"{fragment}\\u0000{text}\\u0000".encode()).hexdigest()
            connection.execute("UPDATE coverage SET verified_at = 'now', binding_hash = ? WHERE id = ?", (bound, row))
        connection.execute("UPDATE story SET status = 'complete' WHERE status = 'pending'")
        connection.execute("UPDATE document SET status = 'complete' WHERE kind = 'epic' AND ?", (epics,))
    connection.close()


def restore(dump, path):
    """Load a dump's text into a database file."""
    connection = sqlite3.connect(":memory:")
    connection.executescript(dump)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(connection.serialize())
    connection.close()
    return Path(path).absolute()
