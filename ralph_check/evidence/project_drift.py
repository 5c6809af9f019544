"""How a project's test files and verify setting have changed since launch."""

import os
import re
from pathlib import Path

from ralph_check.evidence.fingerprint import content_digest, walk_files
from ralph_check.ledger.records import Baseline, FileAtLaunch
from ralph_check.system.git import try_git
from ralph_check.system.project import Project

_TEST_FILE = (
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|conftest|tests?)\.\w+$"
    r"|[._](test|spec)\.\w+$|Tests?\.(php|java|kt|cs|swift)$"
)


def _stamp(path: str) -> list[int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def find_test_files(root: Path) -> dict[str, FileAtLaunch]:
    """Every test file of the project as it stands now, by its path from the root."""
    listed = try_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    is_test = re.compile(_TEST_FILE).search
    return {
        path: FileAtLaunch(stamp, content_digest(f"{root}/{path}"))
        for path in (listed.split("\0") if listed else walk_files(root))
        if is_test(path) and "__pycache__" not in path and (stamp := _stamp(f"{root}/{path}"))
    }


def project_drift(project: Project, baseline: Baseline) -> list[str]:
    """Each test file that was changed or removed, and any change to the verify setting."""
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
