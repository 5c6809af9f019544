"""Putting a question to the reviewer, once for each change."""

import math
import os
import tempfile
import time
from pathlib import Path

from ralph_check.evidence.commands.remembered_results import digest, environment_digest
from ralph_check.evidence.commands.trials import NotCheckedError, OutOfTimeError, Trials
from ralph_check.hosts.agents.output import AgentResult
from ralph_check.model.opinions import Opinion, ReviewerLog, Spending
from ralph_check.plans.model import Story
from ralph_check.prompts.reviewer_prompt import reviewer_prompt
from ralph_check.reviewer.material import write_copy
from ralph_check.reviewer.read_only_clients import environment_for, programs_in, read_only
from ralph_check.reviewer.reply import NoReadingError, parse_reply
from ralph_check.reviewer.story_question import Subject
from ralph_check.system import secrets
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.watcher import watched
from ralph_check.tree.rules import TOOL_FOLDERS
from ralph_check.vocabulary import AgentFault

_MOST_OPINIONS_KEPT = 3


class Reviewer:
    """The reviewer during one judgement. `log` grows with each call, and is the caller's to keep.

    `root` is the user's checkout, and `launch_tree` its files at launch. `by_agent` says that the agent's own command
    has started us, with variables that the agent could choose.
    """

    def __init__(self, root: Path, trials: Trials, log: ReviewerLog, launch_tree: str, by_agent: bool = False) -> None:
        self._root, self._trials, self._terms = root, trials, trials.terms.evidence
        self._launch_tree, self._by_agent, self._calls_before = launch_tree, by_agent, log.spent.calls
        self._environment = environment_digest(os.environ)
        self.log = log
        secrets.watch(root)

    def trusts(self, opinion: Opinion) -> bool:
        """Whether an opinion is the reviewer's own. With other variables, the agent may have started a stand-in."""
        return self._by_agent or opinion.environment in ("", self._environment)

    def _require_unchanged_command(self) -> None:
        """A script of the project is within the author's reach, and so are the tools that it names."""
        trials, root = self._trials, self._root
        scripts = [os.path.normpath(word) for word in programs_in(self._terms.reviewer)]
        scripts = [path for path in scripts if (root / path).resolve().is_relative_to(root) and (root / path).is_file()]
        if not scripts or not self._launch_tree:
            return
        text = b"\n".join(read_tail(root / path, MEGABYTE) for path in scripts).decode(errors="replace")
        folders = {*TOOL_FOLDERS, *(os.path.dirname(path) for path in scripts)} - {""}
        for path in trials.change(self._launch_tree, trials.tree_on_disk()).edits:
            name = os.path.splitext(os.path.basename(path))[0]
            if path in scripts or (os.path.dirname(path) in folders and name in text):
                raise NoReadingError(f"it was not run: a file that it uses, {path}, was changed after the work began")

    def _call(self, story: Story, prompt: str) -> AgentResult:
        trials, verifier = self._trials, self._trials.verifier
        with tempfile.TemporaryDirectory(prefix="ralph-check-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            copy = folder / "project"
            with doing(f"the reviewer is reading {story.ref}"), watched(folder=folder):
                copy.mkdir()
                write_copy(trials.trees, trials.rules, trials.tree, copy)
                agent = read_only(self._terms.reviewer, self._root, copy)
                env = {**environment_for(agent), **verifier.env, "RALPH_CHECK_STORY": story.id}
                allowed = min(self._terms.reviewer_timeout or math.inf, verifier.deadline - time.monotonic())
                result = agent.call(prompt, copy, max(0.001, allowed), env, lambda _: None, verifier.stop_when)
        self.log = self.log._replace(spent=self.log.spent.plus(Spending(1, result.tokens, result.cost)))
        return result

    def _ask(self, subject: Subject) -> Opinion:
        trials = self._trials
        has_got_somewhere = trials.known.has_grown or self.log.spent.calls > self._calls_before
        try:
            self._require_unchanged_command()
            question, unseen = subject.question(trials)
            result = self._call(subject.story, reviewer_prompt(question, self._terms.rules))
        except NotCheckedError as error:
            raise NoReadingError(str(error)) from error
        except (RalphError, OSError) as error:
            raise NoReadingError(explain(error).cause) from error
        if result.fault is AgentFault.TIMEOUT and time.monotonic() < trials.verifier.deadline:
            raise NoReadingError(f"{result.message}; reviewer_timeout sets that")
        if result.fault is AgentFault.TIMEOUT and trials.can_go_on_later and has_got_somewhere:
            raise OutOfTimeError
        if result.fault:
            raise NoReadingError(result.message)
        return parse_reply(result.text, question.criteria)._replace(
            files=subject.files,
            unseen=unseen,
            subject=subject.digest,
            environment=self._environment if self._by_agent else "",
        )

    def recall(self, subject: Subject) -> Opinion | None:
        """The opinion that it has given already, if it has."""
        earlier = self.log.opinions.get(subject.story.key, ())
        return next((each for each in reversed(earlier) if each.subject == subject.digest and self.trusts(each)), None)

    def read(self, subject: Subject) -> Opinion:
        """Its opinion of a story's work. Raises NoReadingError, or OutOfTimeError as `Trials` does."""
        key, attempt = subject.story.key, digest(subject.digest, self._environment)
        earlier = self.log.opinions.get(key, ())
        if known := self.recall(subject):
            return known
        if attempt in self.log.failures:
            raise NoReadingError(self.log.failures[attempt])
        try:
            opinion = self._ask(subject)
        except NoReadingError as error:
            self.log = self.log._replace(failures={**self.log.failures, attempt: str(error)})
            raise
        self.log = self.log._replace(opinions={**self.log.opinions, key: [*earlier[-_MOST_OPINIONS_KEPT:], opinion]})
        return opinion
