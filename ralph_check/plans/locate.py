"""Finding a project's plan, and reading it with the right reader."""

import os
from pathlib import Path
from typing import NamedTuple

from ralph_check.plans.model import Plan
from ralph_check.system.errors import RalphError
from ralph_check.system.project import PRD_PLACES, Project


class PlanFile(NamedTuple):
    kind: str
    """`prd` or `dpm`."""
    path: Path

    def read(self) -> Plan:
        # The readers are imported here so that each kind of plan pays for one of them.
        if self.kind == "prd":
            from ralph_check.plans.prd import read_prd

            return read_prd(self.path)
        from ralph_check.plans.dpm import read_dpm

        return read_dpm(self.path)


def usual_dpm(root: Path) -> Path | None:
    """The live database, else the committed dump, which is all that a fresh clone has."""
    database = root / (os.environ.get("DPM_DATABASE") or ".dpm/dpm.db")
    return next((path for path in (database, root / ".dpm/dpm.sql") if os.path.lexists(path)), None)


def _usual_prds(folder: Path) -> list[Path]:
    places = [folder / place for place in PRD_PLACES]
    found = [path for place in places for path in sorted(place.parent.glob("[Pp][Rr][Dd].[Jj][Ss][Oo][Nn]"))]
    return list({path.resolve(): path for path in reversed(found)}.values())[::-1]


def locate_plan(
    project: Project, prd: str | None, dpm: str | None, kinds: tuple[str, ...] = ("dpm", "prd")
) -> PlanFile:
    """The plan that the flags name, else the settings, else the only one in a usual place.

    Paths from flags are absolute by now; any other is relative to the project root.
    """
    root, settings = project
    if not prd and not dpm:
        prd, dpm = settings.prd if "prd" in kinds else None, settings.dpm if "dpm" in kinds else None
    if prd and dpm:
        raise RalphError(f"two plans are named, {prd} and {dpm}", "name one")
    if prd or dpm:
        return PlanFile("prd" if prd else "dpm", root / (prd or dpm or ""))
    found = [PlanFile("prd", path) for path in _usual_prds(root)]
    if path := usual_dpm(root):
        found.insert(0, PlanFile("dpm", path))
    if path and "dpm" not in kinds and len(found) == 1:
        raise RalphError(
            f"this command needs a PRD, and {root} has only a DPM plan",
            "use ralph-check arm for that, or name a PRD with --prd",
        )
    found = [plan for plan in found if plan.kind in kinds]
    if len(found) > 1:
        listed = ", ".join(project.shown(plan.path) for plan in found)
        raise RalphError(f"{root} has several plans: {listed}", "name one with --prd or --dpm, or in the settings")
    if not found:
        places = [*([".dpm/dpm.db", ".dpm/dpm.sql"] if "dpm" in kinds else []), *(PRD_PLACES if "prd" in kinds else [])]
        remedy = f"name one with {' or '.join(f'--{kind}' for kind in kinds)}, or write one with ralph-check init"
        raise RalphError(f"{root} has no plan (looked for {', '.join(places)})", remedy)
    return found[0]
