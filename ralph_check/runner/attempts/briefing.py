"""What an agent is given for one attempt: its prompt and its variables."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.ledger.records import Terms
from ralph_check.loop.runs.runner_lock import PLAN_VARIABLE, RUNNER_VARIABLE, WORKTREE_VARIABLE
from ralph_check.model.conclusion import reason_text
from ralph_check.model.evidence import EvidenceLog
from ralph_check.plans.model import Story
from ralph_check.prompts.story_prompt import Assignment, check_prompt, story_prompt
from ralph_check.runner.attempts.attempt_result import failed_outputs
from ralph_check.runner.attempts.progress_file import recent_progress
from ralph_check.runner.workplaces.workplace import InPlace, RunContext
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.test_runners.python import python_path


class Briefing(NamedTuple):
    """What all of a run's attempts share. `tag` holds the variable by which the run's processes are found."""

    project: Project
    terms: Terms
    template: str | None
    context: RunContext
    tag: Mapping[str, str]

    def environment(self, place: InPlace) -> dict[str, str]:
        """The agent's variables."""
        env = {**os.environ, **self.tag, RUNNER_VARIABLE: str(self.project.root), "RALPH_CHECK_STORY": place.story_id}
        env["RALPH_CHECK_PHASE"] = "check" if place.writes_check else "build"
        if place.plan:
            env[PLAN_VARIABLE] = str(place.plan.path)
        if place.workspace:
            env |= {**place.workspace.variables, WORKTREE_VARIABLE: str(place.workspace.top)}
            env["PYTHONPATH"] = python_path(env)
        return env

    def prompt(self, place: InPlace, reading: Reading, story: Story | None, log: EvidenceLog) -> str:
        """The agent's prompt. With no story it is for the request, or for repairing a plan that is all marked."""
        terms = self.terms
        request = terms.request
        if terms.plan_path and not story:
            why = reason_text(reading.conclusion)
            if log.refusal and log.refusal.is_reviewers:
                read_again = f"the reviewer has read {some_of(list(reading.conclusion.names))} again"
                why = "\n".join([f"{read_again}; {log.refusal.instruction}", *log.refusal.lines])
            request = f"No story of {terms.plan_path} is open, but the work is not complete: {why}"
        bound = log.failing_checks(place.story.key if place.story else "")
        assignment = Assignment(
            plan=reading.plan,
            story=story,
            prd=os.path.relpath(place.plan.path, place.root) if place.plan else "",
            progress_file=os.path.relpath(place.progress, place.root),
            verify=terms.verify,
            rules=self.project.settings.rules,
            request=request,
            progress=recent_progress(self.context.checkout.progress),
            last_failure=self.context.checkout.checkpoint.last_failure.get(place.key)
            or failed_outputs(reading.verification),
            evidence=terms.evidence,
            checks=[name for check in bound for name in check.names],
            old_failures=log.old_failures_note if story else "",
        )
        if place.writes_check:
            return check_prompt(assignment)
        return story_prompt(assignment, self.template)
