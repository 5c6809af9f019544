"""What this machine's runs have found that a review can use."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph_check.ledger.records import Run
from ralph_check.ledger.reviews import Stretch
from ralph_check.ledger.store import open_ledger
from ralph_check.model.evidence import EvidenceLog, StoryEvidence
from ralph_check.model.findings import Finding
from ralph_check.model.opinions import Opinion
from ralph_check.model.terms import Standards
from ralph_check.system.errors import LedgerError
from ralph_check.system.git import Git
from ralph_check.system.project import OWN_FOLDER, RUNS_FOLDER
from ralph_check.vocabulary import Ending, ReadBy

_MOST_RUNS = 20


def has_committed_records(root: Path) -> bool:
    """Whether git brought some of the run records, or a link in their place. Anyone may have written those."""
    tracked = (path.lower() for path in Git(root).entries("ls-files", "--", f":(icase){OWN_FOLDER}"))
    return any(path in (OWN_FOLDER, RUNS_FOLDER) or path.startswith(f"{RUNS_FOLDER}/") for path in tracked)


def run_store(root: Path) -> Path | None:
    """Where this machine's runs have saved their trees, if any has."""
    store = root / RUNS_FOLDER / "trees.git"
    return store if (store / "objects").is_dir() and not has_committed_records(root) else None


def _log(run: Run) -> EvidenceLog:
    return run.evidence or EvidenceLog()


class EarlierRuns:
    """The latest runs, newest first. Stories go by `Story.key`."""

    def __init__(self, root: Path) -> None:
        self.runs: list[Run] = []
        self.closing_words: dict[str, list[str]] = {}
        """How the agent ended each attempt, in the last run that built each story."""
        # A review needs no ledger, so one that cannot be read only costs it time.
        with contextlib.suppress(LedgerError):
            if run_store(root):
                self._read(root)

    def _read(self, root: Path) -> None:
        with open_ledger(root) as ledger:
            self.runs = [run for run in ledger.heads(_MOST_RUNS) if run.is_ours and run.evidence]
            for run in reversed(self.runs):
                by_id, by_number = defaultdict(list), {}
                for entry in (each for each in ledger.history(run) if each.last_words):
                    by_id[entry.attempt.story if entry.attempt else None].append(entry.last_words)
                    by_number[entry.number] = [entry.last_words]
                for key, found in _log(run).stories.items():
                    if found.is_of_this_run:
                        self.closing_words[key] = by_id[found.id] or by_number.get(found.accepted_in or 0, [])

    def _held_to(self, terms: Standards) -> Iterator[Run]:
        """The runs that asked for no less. A reviewer and a required grade have no bearing on what the tests show."""
        asked = terms._replace(evidence=terms.evidence._replace(require=None))
        for run in self.runs:
            own = run.terms.standards._replace(evidence=run.terms.evidence._replace(reviewer=""))
            if not own.narrowed_from(asked) and set(own.evidence.junit) == set(terms.evidence.junit):
                yield run

    def stretches(self, terms: Standards) -> Iterator[Stretch]:
        """The stories that each such run has built."""
        for run in self._held_to(terms):
            if built := {key: each for key, each in _log(run).stories.items() if each.is_of_this_run}:
                in_order = list(built.values())
                yield Stretch(in_order[0].before, in_order[-1].after, built)

    def green_trees(self, terms: Standards) -> Iterator[str]:
        """The trees on which such a run saw every command pass. Only a finish runs every story's own."""
        for run in self._held_to(terms):
            if _log(run).is_green and (run.ending is Ending.COMPLETE or not terms.evidence.stories):
                yield _log(run).tree

    def opinions(self, reviewer: str) -> dict[str, list[Opinion]]:
        """Those of this reviewer, or of any if none is named."""
        opinions = defaultdict(list)
        for run in (run for run in reversed(self.runs) if reviewer in ("", run.terms.evidence.reviewer)):
            for key, found in _log(run).stories.items():
                if found.opinion and found.opinion.by is ReadBy.REVIEWER:
                    opinions[key].append(found.opinion._replace(is_outdated=False))
        return opinions

    def last_word_on(self, key: str, title: str) -> tuple[StoryEvidence, Sequence[Finding]] | None:
        """A story as the last run that knows it has it, and all that people have accepted on that plan."""
        for log in map(_log, self.runs):
            if key in log.stories and log.stories[key].title in (title, ""):
                return log.stories[key], [finding for each in log.accepted for finding in each.findings]
        return None
