"""Announcing an ending through the user's `on_end` command."""

import os
import time
from pathlib import Path

from ralph_check.model.conclusion import Conclusion, reason_text
from ralph_check.model.evidence import Evidence
from ralph_check.system.process import run_process, shell
from ralph_check.system.secrets import masked
from ralph_check.system.settings import ON_END_SECONDS
from ralph_check.system.text import last_lines

_MOST_REVIEW_ITEMS = 50


def run_on_end(root: Path, command: str, conclusion: Conclusion, evidence: Evidence, deadline: float) -> str | None:
    """Run the command, until the monotonic `deadline` at most. Returns a warning if it failed."""
    from ralph_check.model.merge import merge_answer  # Most stops end nothing.

    # The reason holds text from the plan, so it travels in a variable and never in the command.
    variables = {
        "RALPH_CHECK_ENDING": conclusion.verdict.value,
        "RALPH_CHECK_REASON": last_lines(masked(reason_text(conclusion)), 20, 2000),
        "RALPH_CHECK_MERGE": merge_answer(evidence, conclusion.ending).merge.value,
        "RALPH_CHECK_GRADE": evidence.grade or "",
        "RALPH_CHECK_REVIEW": masked("\n".join(item.line(400) for item in evidence.review[:_MOST_REVIEW_ITEMS])),
    }
    allowed = max(1, min(ON_END_SECONDS, deadline - time.monotonic()))
    done = run_process(shell(command), root, allowed, env=os.environ | variables, merge_output=True)
    if not done.exit_code:
        return None
    how = "timed out" if done.timed_out else f"exited {done.exit_code}"
    return f"the on_end command {how}: {last_lines(masked(done.stdout), 2, 200)}"
