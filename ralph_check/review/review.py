"""A whole review, from finding the base to keeping the result. Nothing in the checkout is changed."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.commands.past_trials import PastTrials
from ralph_check.evidence.commands.remembered_results import digest
from ralph_check.evidence.commands.trials import NotCheckedError
from ralph_check.evidence.commands.verify import Verifier, is_verifying
from ralph_check.ledger.reviews import (
    BranchReview,
    ReviewRecord,
    Stretch,
    load_record,
    review_folder,
    review_trees,
    save_record,
)
from ralph_check.loop.run_terms import evidence_terms, verify_commands
from ralph_check.model.findings import NotChecked, ReviewItem, SettingChanged
from ralph_check.model.opinions import Opinion, ReviewerLog
from ralph_check.model.results import Verification
from ralph_check.model.terms import Standards
from ralph_check.review.branch_judge import BranchJudge, Judged
from ralph_check.review.branch_opinions import BranchReader
from ralph_check.review.branch_stories import BranchStories
from ralph_check.review.branches.base import Base, find_base, shallow_clone
from ralph_check.review.branches.branch import Branch
from ralph_check.review.branches.branch_history import BranchHistory
from ralph_check.review.branches.branch_terms import found_test_command, read_base, weakened
from ralph_check.review.branches.plan_choice import PlanFinder, named_plan
from ralph_check.review.earlier_runs import EarlierRuns, has_committed_records, run_store
from ralph_check.review.reuse import Reused, find_reuse
from ralph_check.review.standing_acceptances import Acceptances
from ralph_check.reviewer.read_only_clients import programs_in
from ralph_check.system import secrets
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError
from ralph_check.system.files import Lock
from ralph_check.system.folders import make_private, remove
from ralph_check.system.git import Git
from ralph_check.system.settings import Settings, Work, load_settings
from ralph_check.system.text import counted, last_lines, one_line, some_of
from ralph_check.system.watcher import watched
from ralph_check.tree.fingerprint import content_digest

_NOT_FOUND = (126, 127)
_WAIT_SECONDS = 3600


def _nothing_to_review(root: Path, base: Base) -> RalphError:
    return shallow_clone(Git(root)) or RalphError(
        f"there is nothing to review: the checkout holds no work beyond {base.name}",
        "switch to the branch, or name the commit before the work with --base, as in --base HEAD~3",
    )


class _Review:
    """One review, once its branch has been read."""

    def __init__(self, root: Path, base: Base, work: Work) -> None:
        self._root, self._work = root, work
        self._record, self._runs = load_record(root), EarlierRuns(root)
        self._notes: list[str] = []
        self._items: list[ReviewItem] = []
        trees = review_trees(root, run_store(root))
        history = BranchHistory(root, base, trees)
        at_base = read_base(trees, history.base_tree, base.name)
        settings, on_branch = at_base.settings, self._settings_on_the_branch(at_base.settings)
        plan = PlanFinder(history, trees, settings, work).find(on_branch)
        self._branch = branch = Branch(base, history, trees, settings, plan, (work.request or "").strip())
        unseen = history.out_of_sight()
        if not unseen and branch.is_empty:
            raise _nothing_to_review(root, base)
        if unseen:
            why = "they lie in a submodule, among installed packages, or outside the project's folder"
            self._items.append(NotChecked(what=f"the changes to {some_of(unseen, 3)}", why=why))
        is_passed_over = plan and plan.open_stories and not plan.has_stories_on_the_branch
        if is_passed_over and named_plan(settings) not in (None, named_plan(on_branch)):
            self._items.append(SettingChanged(name="plan", on_branch=True))
        verify = verify_commands(settings, work, None)
        if not verify and (tests := found_test_command(root, at_base)):
            verify = (tests.command,)
            self._notes.append(f"No verify command is set, so {tests.command} was taken, from {tests.origin}.")
        elif not verify:
            self._notes.append("No test command was found, so no test was run. Name one with --verify-command.")
        self._terms = Standards(verify, evidence_terms(settings, work, None))
        verifier = Verifier(root, settings.verify_timeout, settings.junit)
        self._head = PastTrials(
            verifier, self._terms, trees, branch.rules, review_folder(root) / "trials", history.tree
        )

    def _settings_on_the_branch(self, at_base: Settings) -> Settings:
        try:
            settings = load_settings(self._root)
        except RalphError as error:
            self._items.append(NotChecked(what="the branch's settings", why=error.cause.replace(f"{self._root}/", "")))
            return at_base
        if at_base != Settings():
            self._items += weakened(at_base, settings)
        if settings != at_base:
            self._notes.append("The settings are those of the base. The branch's own count once they are merged.")
        return settings

    def _terms_digest(self, keys: Sequence[str]) -> str:
        """That of all that the evidence of some stories depends on, but for their trees."""
        branch, terms = self._branch, self._terms.evidence
        wording = [(branch.asked.get(key), branch.latest.get(key)) for key in keys]
        return digest(self._terms.verify, terms.junit, terms.stories, wording)

    def _reusable(self) -> dict[int, Reused]:
        last = self._record.judged
        own = [last] if last and last.terms == self._terms_digest(list(last.stories)) else []
        return find_reuse(self._branch, [*self._runs.stretches(self._terms), *own])

    def _is_known_to_pass(self, reuse: Mapping[int, Reused]) -> bool:
        """Whether no span needs a command, and a run has seen them all pass on the last tree."""
        branch, number, end = self._branch, 0, ""
        while number in reuse:
            number, end = reuse[number].until, reuse[number].stretches[-1].end
        if number < len(branch.spans) or not branch.has_same_work(end, self._head.tree):
            return False
        return any(branch.has_same_work(tree, self._head.tree) for tree in self._runs.green_trees(self._terms))

    def _require_installed_tools(self) -> None:
        """A program that is missing says nothing of the branch, unless the base has it."""
        at_base = self._head.at(self._branch.history.base_tree)
        for result in self._head.verify():
            if result.exit_code in _NOT_FOUND and not at_base.run(result.command).passed:
                raise RalphError(
                    f"{result.command} cannot be run here: {one_line(last_lines(result.output, 2), 300)}",
                    "install the project's dependencies, or name another command with --verify-command",
                )

    def _judge(self) -> tuple[Judged, set[str]]:
        """Returns the keys of the stories whose results are a run's too."""
        head, reuse = self._head, self._reusable()
        if is_known := self._is_known_to_pass(reuse):
            head.take_as_known([Verification(command, True, "exited 0") for command in self._terms.verify])
        else:
            head.choose_workspace()
            self._require_installed_tools()
        judge = BranchJudge(self._branch, head)
        judged = judge.judge(reuse, is_checked=is_known)
        if judge.is_red_at_base and not all(each.passed for each in head.verify()):
            self._notes.append("A verify command fails on the base too.")
        stretches = [stretch for each in reuse.values() for stretch in each.stretches]
        if from_runs := {key for stretch in stretches if not stretch.terms for key in stretch.stories}:
            stories = counted(len(from_runs), "story", "stories")
            self._notes.append(f"The tests of {stories} were not run again, since a run has judged the same files.")
        return judged, from_runs

    def _reviewer_digest(self) -> str:
        """It changes with a script's content too, so that a reviewer that has been mended is asked again."""
        terms = self._terms.evidence
        files = [self._root / word for word in programs_in(terms.reviewer)]
        return digest(terms.reviewer, terms.rules, [content_digest(str(each)) for each in files if each.is_file()])

    def _known_opinions(self) -> dict[str, list[Opinion]]:
        reviewer, record = self._terms.evidence.reviewer, self._record
        known = self._runs.opinions(reviewer)
        if not reviewer or record.reviewer == self._reviewer_digest():
            for key, opinions in record.opinions.items():
                known[key] = [*known.get(key, ()), *opinions]
        return known

    def _for_later(self, stretch: Stretch | None) -> Stretch | None:
        """What could not be tried is tried again."""
        if stretch is None or any(
            each.not_tried or any(isinstance(item, NotChecked) for item in each.review)
            for each in stretch.stories.values()
        ):
            return None
        return stretch._replace(terms=self._terms_digest(list(stretch.stories)))

    def run(self) -> ReviewRecord:
        """The record, with this review as its last. Raises NotCheckedError if no workspace can be made."""
        branch, record, history = self._branch, self._record, self._branch.history
        judged, from_runs = self._judge()
        results = self._head.verify()
        reader = BranchReader(branch, self._head, ReviewerLog(opinions=self._known_opinions()))
        may_call = bool(self._terms.evidence.reviewer) and all(each.passed for each in results)
        acceptances = Acceptances(branch, self._head, record.accepted, self._runs)
        stories = BranchStories(branch, self._terms, judged, self._work.story_filter, record.rejected)
        stories.read(reader, may_call, acceptances)
        if has_committed_records(self._root):
            self._notes.append("The branch has run records in git. They count for nothing, and should be removed.")
        accepted = [finding for each in record.accepted if not each.key for finding in each.findings]
        review = BranchReview(
            at=time.time(),
            branch=branch.base.branch,
            base=branch.base.name,
            merge_base=branch.base.merge_base,
            tree=history.tree,
            commits=[each.commit for each in history.commits],
            uncommitted=branch.uncommitted,
            plan_path=branch.plan.path if branch.plan else "",
            plan_tag=branch.plan.plan.selection.tag if branch.plan and branch.plan.plan else "",
            stories=stories.reviewed({key: self._runs.closing_words.get(key, ()) for key in from_runs}),
            items=[item for item in (*stories.items_of_the_plan(), *self._items) if item not in accepted],
            left_open=stories.left_open,
            verification=[each._replace(report=None) for each in results],
            has_reviewer=bool(self._terms.evidence.reviewer),
            spent=reader.log.spent,
            notes=[*stories.notes(), *self._notes],
            not_work=sorted({path for step in history.steps for path in step.edits if not branch.rules.is_work(path)}),
        )
        if self._terms.evidence.reviewer:
            record = record._replace(reviewer=self._reviewer_digest(), opinions=reader.log.opinions)
        return record._replace(last=review, judged=self._for_later(judged.stretch))


def _trees_in(record: ReviewRecord) -> Iterator[str]:
    stories = [story.evidence for story in record.last.stories] if record.last else []
    for story in (*stories, *(record.judged.stories.values() if record.judged else ())):
        yield from (tree for pair in story.changes for tree in pair)
        yield from (tree for item in story.review for tree in (item.before, item.after))
    yield from (each.tree for each in record.accepted)
    yield record.last.tree if record.last else ""


def review_branch(root: Path, base: str | None, work: Work) -> BranchReview:
    """Judge what the checkout holds beyond its merge base. Raises RalphError if that cannot be done."""
    if is_verifying(root):
        raise RalphError(
            "one of your verify commands runs ralph-check review, which would run that command again without end",
            "take review out of the verify commands",
        )
    secrets.watch(root)
    found, folder = find_base(root, base), make_private(review_folder(root))
    with doing("reviewing"), Lock(folder, _WAIT_SECONDS), watched(folder=folder / "trials"):
        try:
            record = _Review(root, found, work).run()
        except NotCheckedError as error:
            raise RalphError(
                str(error),
                "free some disk space, or set XDG_STATE_HOME to a folder on another disk",
            ) from error
        finally:
            remove(folder / "trials")
        save_record(root, record)
        # A tree that has lost some of its files to the user's own pruning stops ours, and costs only room.
        with contextlib.suppress(RalphError):
            review_trees(root).keep_only(set(_trees_in(record)) - {""}, spare_seconds=0)
    assert record.last
    return record.last
