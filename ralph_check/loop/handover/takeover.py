"""Handing all that is known of a plan's stories from the last run on it to the next, or to a later check.

Nothing that an agent did is forgotten on the way, and nothing that the owner did meanwhile is held against a story.
No command is run, and nothing is recorded.
"""

import contextlib
import os
import time
from collections.abc import Collection, Mapping, Sequence

from ralph_check.completion.plan_drift import plan_baseline, plan_drift, standing_baseline
from ralph_check.evidence.changes.lost_work import tree_without
from ralph_check.evidence.story_checks.bindings import commands_of
from ralph_check.ledger.records import Baseline, Run, StoryAtLaunch, Terms
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.store import Ledger
from ralph_check.ledger.suites import load_suite, save_suite
from ralph_check.loop.handover.lapses import with_lapses
from ralph_check.loop.handover.owners_changes import with_owners_changes
from ralph_check.loop.judgement.narrowed_terms import handed_on, never_worked, standards_in
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import BoundCheck, EvidenceLog, StoryEvidence
from ralph_check.model.findings import Finding, Narrowed
from ralph_check.model.results import SuiteState
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Story
from ralph_check.state.file import UNWATCHED_SECONDS
from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git
from ralph_check.system.project import Project
from ralph_check.vocabulary import Author, Ending, Grade, ReadBy


def last_run_on(project: Project, ledger: Ledger, terms: Terms) -> Run | None:
    """Our last run on the plan or the request of these terms. A plan's own tool may have moved it since."""
    if (run := ledger.last_on(terms)) or not terms.plan_format:
        return run
    root, follow = project.root, FORMATS[terms.plan_format].follow
    same_kind = (run for run in ledger.last_on_each_plan() if run.terms.plan_format == terms.plan_format)
    moved = (run for run in same_kind if follow(root, root / run.terms.plan_path) == root / terms.plan_path)
    return next((run for run in moved if run.terms.scope.tag == terms.scope.tag), None)


def first_baseline(project: Project, terms: Terms, plan: Plan | None) -> Baseline:
    """The plan's wording, the settings and the commit, as they stand now."""
    baseline = plan_baseline(plan, terms.scope) if plan else Baseline()
    stories = plan.stories.values() if plan else ()
    others = {each.key: each.title for each in stories if each.key not in baseline.stories}
    return baseline._replace(others=others, head=Git(project.root).commit_of(), settings=standards_in(project.settings))


def _lasting(found: StoryEvidence, changed: Collection[str] | None, verifies: bool) -> StoryEvidence:
    """A grade lasts as long as the tests that it rests on, and a review item until a person accepts it."""
    found = found._replace(checked_at="", accepted_in=0)
    has_own_command = Author.SETTINGS in found.authors or Author.PLAN in found.authors
    is_run_again = has_own_command or (verifies and bool(found.tests))
    has_changed_tests = any(changed is None or path in changed for path in found.files)
    if is_run_again and not has_changed_tests:
        return found
    return found._replace(
        grade=Grade.MARKED,
        tests=(),
        files=(),
        authors=(),
        criteria_without_test=(),
        tests_by_criterion={},
        not_tried=None,
    )


def _awaits_a_person(found: StoryEvidence) -> bool:
    return found.was_built and found.read_by is not ReadBy.PERSON


class Takeover:
    """From the `earlier` run to one with these `terms`, which either resumes it or begins afresh."""

    def __init__(
        self, project: Project, earlier: Run, terms: Terms, plan: Plan | None, is_resume: bool, by_agent: bool = False
    ) -> None:
        self._project, self._earlier, self._terms, self._is_resume = project, earlier, terms, is_resume
        self._by_agent, self._log = by_agent, with_lapses(project, earlier).evidence or EvidenceLog()
        was, titles = earlier.baseline.stories, earlier.known_titles
        carried = titles
        if not is_resume:
            carried = {key: titles[key] for key in (*self._log.altered, *self._log.claims) if key in was}
        self._plan = plan and known_again(plan, carried)
        self._stories: Sequence[Story] = list(self._plan.stories.values()) if self._plan else [REQUEST]
        # People put the next feature's plan in the last one's place.
        known = {**earlier.baseline.others, **titles}
        self._is_same_work = is_resume or not plan or any(known.get(each.key) == each.title for each in self._stories)
        self._is_unwatched = self._is_same_work and earlier.ending is not Ending.COMPLETE and self._may_be_at_work()

    def _may_be_at_work(self) -> bool:
        """Whether all that has changed up to now may be the agent's doing."""
        earlier = self._earlier
        if self._by_agent:
            return True
        if earlier.terms.commits and (checkpoint := earlier.checkpoint):
            # A story may have landed just before a kill.
            return bool(checkpoint.unjudged) and Git(self._project.root).commit_of() != checkpoint.tip
        return self._log.left_at is None and (self._is_resume or time.time() - earlier.updated_at < UNWATCHED_SECONDS)

    def _altered(self) -> Baseline:
        """The earlier wording of what an agent has removed or reworded, and that nobody has accepted."""
        if not self._plan:
            return Baseline()
        earlier = standing_baseline(self._earlier, self._plan)
        seen = set(self._log.altered)
        keys = {
            each.key
            for each in plan_drift(earlier, self._plan, self._earlier.terms.scope)
            if self._is_unwatched or each.key in seen or (self._is_resume and each.hides_open_work)
        }
        return Baseline(
            stories={**earlier.set_aside, **{key: story for key, story in earlier.stories.items() if key in keys}},
            untraced={key: label for key, label in earlier.untraced.items() if key in keys},
        )

    def _is_in_scope(self, key: str, fresh: Baseline) -> bool:
        if self._plan and (story := self._plan.by_key(key)):
            return key in fresh.stories or story in self._terms.scope.stories(self._plan)
        return self._terms.scope.story_filter in ("", self._earlier.terms.scope.story_filter)

    def _narrowed(self, is_launch: bool) -> list[Narrowed]:
        mended = None if self._by_agent else never_worked(load_suite(self._project.root, self._log.suite))
        items = handed_on(self._earlier, self._project.settings, self._terms.standards if is_launch else None, mended)
        # Another feature may rightly be held to other commands.
        return items if self._is_same_work else [each for each in items if each in self._earlier.shown.review]

    def baseline(self, log: EvidenceLog, is_launch: bool = True) -> Baseline:
        """What the plan and the settings are held to from here on. `log` is the one that was taken over."""
        earlier, altered = self._earlier.baseline, self._altered()
        fresh = first_baseline(self._project, self._terms, self._plan)
        stories: dict[str, StoryAtLaunch] = dict(fresh.stories)
        # A resumed run reports on all that it has built since its first launch.
        built = {
            key for key, story in earlier.stories.items() if self._is_resume and story.is_open and key in log.stories
        }
        for key, story in fresh.stories.items():
            is_open = story.is_open or key in built or key in log.claims
            stories[key] = altered.stories.get(key) or story._replace(is_open=is_open)
        missing = {key: story for key, story in altered.stories.items() if key not in stories}
        stories |= {key: story for key, story in missing.items() if self._is_in_scope(key, fresh)}
        return fresh._replace(
            head=earlier.head if self._is_resume else fresh.head,
            stories=stories,
            untraced={**fresh.untraced, **altered.untraced},
            set_aside={key: story for key, story in missing.items() if key not in stories},
            narrowed=self._narrowed(is_launch),
        )

    def _changed_files(self) -> Collection[str] | None:
        """The files that have changed since the last judgement; None if that cannot be told."""
        if not any(each.files for each in self._log.stories.values()):
            return ()
        try:
            trees = trees_of(self._project.root)
            return trees.edits(self._log.tree, trees.save()).keys()
        except (RalphError, OSError):
            return None

    def _records(self) -> dict[str, str]:
        """For each story that is still done, the key of its record."""
        judged, at_launch = self._log.stories, self._earlier.baseline.stories
        if self._plan is None:
            return {key: key for key in judged} if self._is_resume else {}
        by_title, keys = {each.title: key for key, each in judged.items() if each.title}, {}
        for story in (each for each in self._stories if each.status == COMPLETE):
            is_same = story.key in judged and judged[story.key].title == story.title
            if is_same or (story.key in judged and (self._is_resume or story.key in self._log.altered)):
                keys[story.key] = story.key
            elif story.key not in at_launch and story.key not in judged and story.title in by_title:
                # The run knew it by an id that its text no longer gives.
                keys[story.key] = by_title[story.title]
        if self._is_resume and self._plan.is_working_list:
            keys |= {key: key for key in judged.keys() - {story.key for story in self._stories}}
        return keys

    def findings(self) -> EvidenceLog:
        """What was found of the stories, without the work that was left unjudged."""
        log, records = self._log, self._records()
        kept = set(records.values())
        gone = [*log.former, *(each for key, each in log.stories.items() if key not in kept)]
        is_same_plan = self._is_same_work and self._plan is not None
        former = [each for each in gone if each.review or (is_same_plan and _awaits_a_person(each))]
        if self._is_resume:
            stories = {key: each for key, each in log.stories.items() if key in kept}
            times = {key: each for key, each in log.reviewer.sent_back.items() if key in kept or key not in log.stories}
            reviewer = log.reviewer._replace(failures={}, sent_back=times)
            if self._terms.evidence.reviewer != self._earlier.terms.evidence.reviewer:
                reviewer = reviewer._replace(opinions={})
            return log._replace(stories=stories, former=former, claims={}, reviewer=reviewer, old_failures_told=())
        changed, verifies = self._changed_files(), bool(self._terms.verify)
        return EvidenceLog(
            stories={key: _lasting(log.stories[was], changed, verifies) for key, was in records.items()},
            former=former,
            altered=log.altered,
            accepted=log.accepted if self._is_same_work else (),
            shown=log.shown._replace(stories=(), earlier=(), is_red=False),
        )

    def _unjudged_marks(self) -> list[str]:
        was, log = self._earlier.baseline.stories, self._log
        marked = [each.key for each in self._stories if each.status == COMPLETE and each.key not in log.stories]
        return [key for key in marked if key in log.claims or (key in was and was[key].is_open)]

    def _claims(self, has_unjudged_work: bool, has_owners_work: bool) -> Mapping[str, Sequence[Finding]]:
        if has_owners_work and not has_unjudged_work:
            # Whatever has been built is the owner's.
            return {}
        marks = self._unjudged_marks() if has_unjudged_work or self._is_unwatched else []
        return {**dict.fromkeys(marks, ()), **self._log.claims}

    def _still_bound(self, checks: Mapping[str, Sequence[BoundCheck]]) -> dict[str, list[BoundCheck]]:
        """The checks whose commands the new terms still have."""
        stories, bound = {story.key: story for story in self._stories}, {}
        for key in checks.keys() & stories.keys():
            own = commands_of(self._terms.evidence, stories[key])
            if kept := [each for each in checks[key] if each.command in (self._terms.verify if each.in_suite else own)]:
                bound[key] = kept
        return bound

    def _suite(self, ignored: Sequence[str], is_stale: bool) -> str:
        """The earlier results, if they still hold. The ignored files that the owner has added are known from now on."""
        root, suite = self._project.root, load_suite(self._project.root, self._log.suite)
        owners = [] if self._is_unwatched else [each for each in ignored if self._is_newer_than_the_run(each)]
        known = sorted({*suite.ignored, *owners})
        return save_suite(root, SuiteState(ignored=known) if is_stale else suite._replace(ignored=known))

    def _is_newer_than_the_run(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return os.lstat(self._project.root / path).st_ctime > self._earlier.updated_at
        return False

    def _with_unjudged_work(self, found: EvidenceLog) -> EvidenceLog:
        trees, log = trees_of(self._project.root), self._log
        rules, now = file_rules(self._project, self._earlier.terms, log), trees.save()
        is_unfinished = self._earlier.ending is not Ending.COMPLETE
        is_all_the_agents = self._is_unwatched or (self._by_agent and is_unfinished)
        left_at = now if is_all_the_agents else (log.left_at or log.tree)
        has_owners_work = bool(trees.work(left_at, now, rules))
        reopened = log.stories.keys() - found.stories.keys()
        if reopened and self._is_resume:
            log = log._replace(tree=tree_without(trees, rules, log, reopened))
        log = with_owners_changes(trees, rules, log._replace(left_at=left_at), now)
        has_unjudged_work = bool(trees.work(log.tree, now, rules))
        claims = self._claims(has_unjudged_work, has_owners_work)
        if not self._is_resume and not has_unjudged_work and not claims:
            return found._replace(needs_baseline=True, owners_tests=log.owners_tests if is_unfinished else ())
        is_stale = has_owners_work or list(self._terms.verify) != list(self._earlier.terms.verify)
        checks = {key: each for key, each in log.checks.items() if self._is_resume or key not in found.stories}
        return found._replace(
            tree=log.tree,
            launch_tree=log.launch_tree if self._is_resume else "",
            left_at=now,
            suite=self._suite(trees.ignored(), is_stale),
            needs_baseline=log.needs_baseline or is_stale or not self._is_resume,
            old_failures=log.old_failures,
            outputs=log.outputs,
            checks=self._still_bound(checks),
            checks_begun_on=log.checks_begun_on,
            claims=claims,
            owners_tests=log.owners_tests,
        )

    def log(self) -> EvidenceLog:
        """The `findings`, and the means to judge what the earlier run left unjudged from where that was begun."""
        found = self.findings()
        if self._log.tree and (self._is_same_work or self._by_agent):
            # Where git no longer has a tree, there is nothing to judge from.
            with contextlib.suppress(RalphError, OSError):
                return self._with_unjudged_work(found)
        return found._replace(tree="", needs_baseline=True)


def taken_over(
    project: Project, ledger: Ledger, run: Run, plan: Plan | None, resumed: Run | None, by_agent: bool
) -> Run:
    """A run that is about to be launched, with its baseline and its first log. `by_agent` says who launches it."""
    earlier = ledger.run(resumed.id) if resumed else last_run_on(project, ledger, run.terms)
    if earlier is None and by_agent:
        # Arming a copy of the plan, or a request, is no way out.
        earlier = next(iter(ledger.last_on_each_plan()), None)
    if earlier is None:
        return run._replace(
            baseline=first_baseline(project, run.terms, plan), evidence=EvidenceLog(needs_baseline=True)
        )
    takeover = Takeover(project, earlier, run.terms, plan, is_resume=resumed is not None, by_agent=by_agent)
    log = takeover.log()
    baseline = takeover.baseline(log)
    altered = [each.key for each in plan_drift(baseline, plan, run.terms.scope)] if plan else []
    return run._replace(baseline=baseline, evidence=log._replace(altered=altered))
