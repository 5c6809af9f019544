"""What came of an agent's attempt, in the forms that the report and the next prompt need."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.hosts.agents.output import AgentResult
from ralph_check.model.results import Verification
from ralph_check.runner.attempts.story_evidence import Checked
from ralph_check.system.secrets import masked
from ralph_check.system.text import last_lines, one_line, some_of


class AttemptResult(NamedTuple):
    """What came of an attempt."""

    claimed: bool
    """The agent marked its story. With no story, it counts as a claim that the agent did not simply fail."""
    checked: Checked
    issues: list[str]
    landed: bool = True
    """Its work is in the project's own tree."""
    writes_check: bool = False
    """The attempt was at the story's check, for which a failing command is the aim."""
    output: str = ""
    """What git printed, if it refused the work."""

    def not_landed(self, issue: str, output: str) -> "AttemptResult":
        """The same, for work that git would not take."""
        return self._replace(issues=[*self.issues, issue], landed=False, output=output)

    @property
    def passed(self) -> bool:
        """Whether the work counts as done."""
        return self.claimed and self.landed and self.checked.accepted

    def score(self, commands: int, has_story: bool) -> float:
        """The share of the checks that passed: each verify command, and a story's claim."""
        if self.passed or self.writes_check:
            return float(self.passed)
        checks = [each.passed for each in self.checked.verification]
        # A verify command that never ran did not pass.
        checks += [False] * (commands - len(checks))
        refusal = self.checked.refusal
        if refusal and not refusal.is_for_red_suite:
            checks.append(False)
        elif has_story:
            checks.append(self.claimed and self.landed)
        return checks.count(True) / len(checks) if checks else 0.0

    def _failed_commands(self) -> list[Verification]:
        refusal = self.checked.refusal
        if self.passed or (refusal and not refusal.is_for_red_suite):
            return []
        return [each for each in self.checked.verification if not each.passed]

    def all_issues(self, result: AgentResult, has_story: bool) -> list[str]:
        """Everything that went wrong, for the next prompt and the report."""
        issues = [result.message] if result.message else []
        if result.cut_off and not self.passed:
            commands = some_of([one_line(masked(each), 80) for each in result.cut_off], 3)
            issues.append(f"the agent was ended while it waited for a background command that did not end: {commands}")
        if has_story and not self.claimed:
            issues.append("the agent did not mark the story done")
        failed = [f"{each.command} {each.result}" for each in self._failed_commands()]
        if refusal := self.checked.refusal:
            # The refusal for a red suite begins with the first command that failed.
            failed = [*refusal.lines, *failed[1:]]
        return issues + failed + self.issues

    def for_next_prompt(self, issues: Sequence[str]) -> str:
        """What to do, then the `issues`, and then the end of what each failure printed."""
        refusal = self.checked.refusal
        instruction = [f"It was not accepted; {refusal.instruction}."] if refusal else []
        return "\n".join([*instruction, *issues, self._outputs()])

    def _outputs(self) -> str:
        refusal = self.checked.refusal
        if self.output:
            return f"The end of git's output:\n{self.output}"
        if refusal and refusal.output and not refusal.is_for_red_suite:
            return f"The end of the output:\n{last_lines(refusal.output, 40, 3000)}"
        return failed_outputs(self._failed_commands())


def failed_outputs(results: Sequence[Verification]) -> str:
    """The end of what each command printed that failed."""
    failed = [each for each in results if not each.passed]
    return "\n".join(
        f"The end of the output of {each.command}:\n{last_lines(each.output, 40, 3000)}" for each in failed
    )
