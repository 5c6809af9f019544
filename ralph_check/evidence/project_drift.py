"""What a project held at launch, and how its tests and verify commands have changed since."""

import os
import re
from pathlib import Path
from typing import Any

from ralph_check.evidence.fingerprint import content_digest, walk_files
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


def test_files(root: Path) -> dict[str, list[Any]]:
    listed = try_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    is_test = re.compile(_TEST_FILE).search
    return {
        path: [stamp, content_digest(f"{root}/{path}")]
        for path in (listed.split("\0") if listed else walk_files(root))
        if is_test(path) and "__pycache__" not in path and (stamp := _stamp(f"{root}/{path}"))
    }


def project_drift(project: Project, baseline: dict[str, Any]) -> list[str]:
    drift = []
    for path, (stamp, digest) in baseline.get("tests", {}).items():
        now = _stamp(f"{project.root}/{path}")
        if now is None:
            drift.append(f"test file {path} was removed")
        elif now != stamp and content_digest(f"{project.root}/{path}") != digest:
            drift.append(f"test file {path} was changed")
    if baseline.get("verify_setting", list(project.settings.verify)) != list(project.settings.verify):
        drift.append("the verify setting was changed; the commands fixed at launch still apply")
    return drift
