"""A copy of a run's plan, for when an agent breaks it or cleans it away."""

import contextlib
from pathlib import Path

from ralph_check.ledger.records import Terms
from ralph_check.ledger.store import runs_folder
from ralph_check.plans.locate import FORMATS
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_bytes, read_tail, write_atomic
from ralph_check.system.project import RUNS_FOLDER

BACKUP = f"{RUNS_FOLDER}/prd-before-iteration.json"


def _size_limit(terms: Terms) -> int:
    """0 for a plan that only its own tool may write."""
    plan_format = FORMATS.get(terms.plan_format)
    return plan_format.size_limit if plan_format and plan_format.can_mark else 0


def _where_now(root: Path, terms: Terms) -> Path:
    return FORMATS[terms.plan_format].follow(root, root / terms.plan_path)


def back_up(root: Path, terms: Terms) -> bool:
    """Keep the plan as it stands, if it is there. Returns whether the copy has changed."""
    with contextlib.suppress(RalphError):
        limit = _size_limit(terms)
        if limit and (content := read_bytes(_where_now(root, terms), limit)) != read_tail(root / BACKUP, limit):
            runs_folder(root)
            write_atomic(root / BACKUP, content)
            return True
    return False


def is_lost(root: Path, terms: Terms) -> bool:
    """Whether a run's plan is gone, and there is a copy of it."""
    return bool(_size_limit(terms)) and not _where_now(root, terms).exists() and (root / BACKUP).exists()


def put_plan_back(root: Path, terms: Terms) -> None:
    """Write the copy over the plan."""
    write_atomic(root / terms.plan_path, read_bytes(root / BACKUP, _size_limit(terms)))
