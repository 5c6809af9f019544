"""How a project's settings have changed since launch."""

import os

from ralph_check.ledger.records import Baseline
from ralph_check.system.project import Project
from ralph_check.tree.fingerprint import content_digest


def _stamp(path: str) -> list[int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def project_drift(project: Project, baseline: Baseline) -> list[str]:
    """Any change to the verify setting. For a run that the first release launched, each changed test file too."""
    drift = []
    for path, was in baseline.tests.items():
        stamp = _stamp(f"{project.root}/{path}")
        if stamp is None:
            drift.append(f"test file {path} was removed")
        elif stamp != was.stamp and content_digest(f"{project.root}/{path}") != was.digest:
            drift.append(f"test file {path} was changed")
    if baseline.verify_setting is not None and tuple(baseline.verify_setting) != project.settings.verify:
        drift.append("the verify setting was changed; the commands fixed at launch still apply")
    return drift
