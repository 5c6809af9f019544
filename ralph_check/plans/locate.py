"""The formats that we read, and finding a project's plan among them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ralph_check.plans.checklist.format import CHECKLIST
from ralph_check.plans.dpm.format import DPM
from ralph_check.plans.format import PlanFile, PlanFormat, files_at
from ralph_check.plans.model import Selection
from ralph_check.plans.prd.format import PRD
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, decode_text
from ralph_check.system.project import Project
from ralph_check.system.settings import Work, only_plan
from ralph_check.system.text import some_of

FORMATS = {each.name: each for each in (DPM, PRD, CHECKLIST)}

_MARKDOWN = (".md", ".markdown", ".mdx")
# These names mostly hold other things than a loop's plan, so they are only ever suggested.
NEVER_ADOPTED = ("TODO.md", "PRD.md", "PLAN.md", "TASKS.md", "tasks/todo.md")
_NOT_READ = (".beads/issues.jsonl", "tasks.yaml", "docs/epics/*-epic-*.md")
_DUMP = re.compile(r"(?:--.*\s+)*+(?:PRAGMA \w|BEGIN( TRANSACTION)?;|CREATE [A-Z]+ )")


def _beginning(path: Path) -> str:
    """Enough of a file to tell its format by. Its reader says what is wrong with one that has none."""
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MEGABYTE)).text.lstrip()
    except OSError:
        return ""


def format_of(path: Path) -> PlanFormat:
    """The format to read a file in. The PRD's reader names those that we cannot read."""
    suffix, beginning = path.suffix.lower(), _beginning(path) if path.is_file() else ""
    if re.match(r'\{\s*"|\[\s*[{\]]\s*["\]}]', beginning):
        return PRD
    if beginning.startswith("SQLite format") or suffix in (".db", ".sqlite", ".sql"):
        return DPM
    has_box = re.search(r"(?m)^[ \t]*+[-*+] \[[ xX]\] ", beginning)
    if suffix in _MARKDOWN:
        return CHECKLIST
    # The texts in a dump may hold boxes.
    if _DUMP.match(beginning):
        return DPM
    if has_box and suffix not in (".yaml", ".yml"):
        return CHECKLIST
    return DPM if re.search(r"(?m)^CREATE TABLE ", beginning) else PRD


def _no_plan(project: Project, formats: Sequence[PlanFormat]) -> RalphError:
    root = project.root
    places = ", ".join(place for each in formats for place in each.places)
    cause = f"{root} has no plan (looked for {places}, and in the places of other loop tools)"
    if likely := files_at(root, NEVER_ADOPTED):
        return RalphError(cause, f"to use {project.shown(likely[0])}, name it with --plan, or in the settings")
    if unread := files_at(root, _NOT_READ):
        cause += f", and {project.shown(unread[0])} is in a format that ralph-check does not read"
    return RalphError(cause, "name one with --plan, or write one with ralph-check init")


def plans_in(root: Path, every_place: bool = False) -> list[PlanFile]:
    """The plans in the usual places. Those in other tools' places count if there is none, or with `every_place`."""
    usual = [PlanFile(each, path) for each in FORMATS.values() for path in each.find(root)]
    if usual and not every_place:
        return usual
    return usual + [PlanFile(each, path) for each in FORMATS.values() for path in each.find_others(root)]


def _in_usual_place(project: Project, formats: Sequence[PlanFormat]) -> PlanFile:
    root, everything = project.root, plans_in(project.root)
    found = list({plan.path.resolve(): plan for plan in reversed(everything) if plan.format in formats}.values())
    if len(found) == 1:
        return found[0]
    if found:
        listed = some_of([project.shown(plan.path) for plan in reversed(found)], 20)
        raise RalphError(f"{root} has several plans: {listed}", "name one with --plan, or in the settings")
    if everything:
        raise _cannot_mark(f"{root} has only a {everything[0].format.title}")
    raise _no_plan(project, formats)


def _cannot_mark(cause: str) -> RalphError:
    return RalphError(
        f"this command needs a PRD or a checklist, and {cause}", "use ralph-check arm for that, or name one with --plan"
    )


def locate_plan(project: Project, work: Work, to_mark: bool = False) -> PlanFile:
    """The plan that the flags name, else the settings, else the only one in a usual place.

    With `to_mark`, only formats whose marks we can set are looked for. Raises RalphError unless there is exactly one.
    """
    root, settings = project
    formats = [each for each in FORMATS.values() if each.can_mark or not to_mark]
    # Paths from flags are absolute by now, and any other is relative to the project root.
    named = only_plan([work.plan, work.second_plan])
    named = named or only_plan(path for path in settings.plans if format_of(root / path) in formats)
    file = PlanFile(format_of(root / named), root / named) if named else _in_usual_place(project, formats)
    if file.format not in formats:
        raise _cannot_mark(f"{file.path} is a {file.format.title}")
    # The tag in the settings is that of the project's own plan, and a flag may name another.
    may_be_own_plan = not work.plan or file.path.name == "tasks.json"
    tag = work.tag or (may_be_own_plan and settings.tag) or ""
    file = file._replace(selection=Selection(tag, settings.optional_headings))
    return file if file.path.exists() else file.followed(root)


def launched_plan(root: Path, format_name: str, path: str, selection: Selection, known: Mapping[str, str]) -> PlanFile:
    """The plan that a run was launched on, where it is now."""
    if format_name not in FORMATS:
        raise RalphError(f"the run is over a plan of the unknown format {format_name!r}", "upgrade ralph-check")
    return PlanFile(FORMATS[format_name], root / path, selection, known).followed(root)
