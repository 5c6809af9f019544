"""The formats that we read, and finding a project's plan among them."""

from collections.abc import Sequence
from pathlib import Path

from ralph_check.plans.dpm.format import DPM
from ralph_check.plans.format import PlanFile, PlanFormat
from ralph_check.plans.prd.format import PRD
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Settings, Work

FORMATS = {each.name: each for each in (DPM, PRD)}


def _named_in(source: Work | Settings) -> list[tuple[PlanFormat, str]]:
    return [(each, path) for each, path in ((PRD, source.prd), (DPM, source.dpm)) if path]


def _in_usual_place(project: Project, formats: Sequence[PlanFormat]) -> PlanFile:
    root = project.root
    everything = [PlanFile(each, path) for each in FORMATS.values() for path in each.find(root)]
    found = [plan for plan in everything if plan.format in formats]
    flags = " or ".join(f"--{each.name}" for each in formats)
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(project.shown(plan.path) for plan in found)
        raise RalphError(f"{root} has several plans: {listed}", f"name one with {flags}, or in the settings")
    if everything:
        needed = " or ".join(f"a {each.title}" for each in formats)
        raise RalphError(
            f"this command needs {needed}, and {root} has only a {everything[0].format.title}",
            f"use ralph-check arm for that, or name {needed} with {flags}",
        )
    places = ", ".join(place for each in formats for place in each.places)
    raise RalphError(
        f"{root} has no plan (looked for {places})", f"name one with {flags}, or write one with ralph-check init"
    )


def locate_plan(project: Project, work: Work, to_mark: bool = False) -> PlanFile:
    """The plan that the flags name, else the settings, else the only one in a usual place.

    With `to_mark`, only formats whose marks we can set are looked for. Raises RalphError unless there is exactly one.
    """
    formats = [each for each in FORMATS.values() if each.can_mark or not to_mark]
    named = _named_in(work) or [(each, path) for each, path in _named_in(project.settings) if each in formats]
    if len(named) > 1:
        raise RalphError(f"two plans are named, {named[0][1]} and {named[1][1]}", "name one")
    if named:
        # Paths from flags are absolute by now, and any other is relative to the project root.
        return PlanFile(named[0][0], project.root / named[0][1])
    return _in_usual_place(project, formats)


def launched_plan(root: Path, format_name: str, path: str) -> PlanFile:
    """The plan that a run was launched on, where it is now."""
    if format_name not in FORMATS:
        raise RalphError(f"the run is over a plan of the unknown format {format_name!r}", "upgrade ralph-check")
    return PlanFile(FORMATS[format_name], FORMATS[format_name].follow(root, root / path))
