"""Taking note of a project and its plan at launch."""

from typing import Any

from ralph_check.completion.drift import plan_baseline
from ralph_check.evidence.project_drift import test_files
from ralph_check.plans.model import Plan, Scope
from ralph_check.system.git import try_git
from ralph_check.system.project import Project


def take_baseline(project: Project, plan: Plan | None, scope: Scope) -> dict[str, Any]:
    return {
        **(plan_baseline(plan, scope) if plan else {}),
        "tests": test_files(project.root),
        "verify_setting": list(project.settings.verify),
        "head": (try_git(project.root, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip(),
    }
