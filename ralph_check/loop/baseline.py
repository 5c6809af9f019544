"""Taking note of a project and its plan at launch."""

from ralph_check.completion.drift import plan_baseline
from ralph_check.evidence.project_drift import find_test_files
from ralph_check.ledger.records import Baseline
from ralph_check.plans.model import Plan, Scope
from ralph_check.system.git import try_git
from ralph_check.system.project import Project


def take_baseline(project: Project, plan: Plan | None, scope: Scope) -> Baseline:
    """The plan's wording, the test files and the commit, as they stand now."""
    baseline = plan_baseline(plan, scope) if plan else Baseline()
    return baseline._replace(
        head=(try_git(project.root, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip(),
        tests=find_test_files(project.root),
        verify_setting=project.settings.verify,
    )
