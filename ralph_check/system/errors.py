"""The error that front ends show to people, without a traceback."""


class RalphError(Exception):
    """Something could not be done, with the cause and what to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause
        self.remedy = remedy


class UsageError(RalphError):
    """What was asked for makes no sense, as opposed to a plan that is not ready."""


class LedgerError(RalphError):
    """The ledger cannot be read or written."""


def explain(error: Exception) -> RalphError:
    """Put any exception in the form that is shown to people."""
    if isinstance(error, RalphError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return RalphError(
            f"{where}{error.strerror or error}", "check the path, its permissions and the free disk space"
        )
    if isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8":
        return RalphError(
            f"this locale's encoding, {error.encoding}, has no {error.object[error.start : error.end]!a}",
            "use a UTF-8 locale, as with LC_ALL=C.UTF-8",
        )
    return RalphError(
        f"internal error: {type(error).__name__}: {error}",
        "report it as a bug, with the traceback that RALPH_CHECK_DEBUG=1 prints",
    )
