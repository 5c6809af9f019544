"""What a front end has to show when it is done, whichever command it ran."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.model.evidence import Evidence
from ralph_check.reports.json_documents import dumps, evidence_document
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import explain


class Response(NamedTuple):
    """The verdict line, the exit code, the `text` above that line, and the further `fields` of the JSON."""

    verdict: str
    action: str
    exit_code: int = 0
    text: str = ""
    fields: JsonObject | None = None
    verdict_in_text: bool = False
    """The text needs no verdict line after it."""
    annotations: Sequence[str] = ()
    """Commands for GitHub Actions."""

    def json(self) -> str:
        """The one JSON object that `--json` prints."""
        return dumps(self.verdict, self.action, self.fields or {})

    @classmethod
    def could_not_run(cls, command: str, action: str) -> "Response":
        """A failure, with the keys that callers of that command's JSON rely on."""
        if command in ("probe", "gate", "arm", "setup"):
            return cls("could_not_run", action, 1, fields={"hooks": [], "warnings": [], "checks": []})
        if command == "review":
            return cls(
                "could_not_run", action, 2, fields={"merge": None, "stories": [], **evidence_document(Evidence())}
            )
        empty: JsonObject = {"counts": {"stories": 0, "stories_done": 0}, "next": None, "open": [], "warnings": []}
        empty |= evidence_document(Evidence())
        return cls("could_not_run", action, 2, fields=empty if command == "check" else {})

    @classmethod
    def of_error(cls, command: str, error: BaseException) -> "Response":
        """The response to an exception. A traceback is printed only under RALPH_CHECK_DEBUG."""
        if os.environ.get("RALPH_CHECK_DEBUG"):
            import traceback

            traceback.print_exception(error)
        return cls.could_not_run(
            command, str(explain(error)) if isinstance(error, Exception) else "it was interrupted; run it again"
        )
