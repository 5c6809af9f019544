"""What a front end has to show when it is done, whichever command it ran."""

import os
from typing import NamedTuple

from ralph_check.reports.documents import Document, dumps
from ralph_check.system.errors import explain


class Outcome(NamedTuple):
    verdict: str
    action: str
    exit_code: int = 0
    text: str = ""
    fields: Document | None = None
    verdict_in_text: bool = False
    """The text needs no verdict line after it."""

    def json(self) -> str:
        return dumps(self.verdict, self.action, self.fields or {})

    @classmethod
    def could_not_run(cls, command: str, action: str) -> "Outcome":
        """A failure, with the keys that callers of that command's JSON rely on."""
        if command in ("probe", "gate", "arm"):
            return cls("could_not_run", action, 1, fields={"hooks": [], "warnings": [], "checks": []})
        empty: Document = {"counts": {"stories": 0, "stories_done": 0}, "next": None, "open": [], "warnings": []}
        return cls("could_not_run", action, 2, fields=empty if command == "check" else {})

    @classmethod
    def of_error(cls, command: str, error: BaseException) -> "Outcome":
        if os.environ.get("RALPH_CHECK_DEBUG"):
            import traceback

            traceback.print_exception(error)
        return cls.could_not_run(
            command, str(explain(error)) if isinstance(error, Exception) else "it was interrupted; run it again"
        )
