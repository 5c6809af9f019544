"""The prompt that a Stop hook feeds back. It depends only on the project's files, and on whose hook that is."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.format import PromptWords
from ralph_check.plans.model import EVERY_PENDING_EPIC, Scope
from ralph_check.prompts.plain import flatten, wrap
from ralph_check.prompts.what_is_checked import what_is_checked
from ralph_check.state.dialect import USUAL_SIGNAL
from ralph_check.system.text import some_of
from ralph_check.vocabulary import LoopHook, ScopeMode

REQUEST_PHRASE = "DONE"

_HOW_TO_CHECK = {
    LoopHook.OURS: (
        "When you end your turn, your work is checked, and a verdict follows this prompt unless the loop is over. "
        "So close each turn with what is done and what is left. Never judge completion yourself. "
        "Run the check only if no verdict follows."
    ),
    LoopHook.OTHER: (
        "This prompt comes back whenever you end your turn. Run the check first, and again after each story, "
        "and relay its verdict. Never judge completion yourself. If the check could not run, mend the cause."
    ),
}
_GIVING_UP = "After three failed tries at a story, or if it is too unclear to judge, edit its changes out and skip it."


class Brief(NamedTuple):
    """All that goes into a prompt."""

    scope: Scope
    phrase: str
    max_iterations: int
    check_command: str
    test_command: str | None = None
    plan_path: str = ""
    words: PromptWords | None = None
    """What its plan's format has to say; None for a request."""
    request: str = ""
    verify: Sequence[str] = ()
    evidence: EvidenceTerms = EvidenceTerms()
    rules: Sequence[str] = ()
    resumed: bool = False
    signal: str = USUAL_SIGNAL
    """What the hook looks for, with `{phrase}` for the phrase."""
    hook: LoopHook = LoopHook.OTHER
    can_mark: bool = False
    """Its stories are marked with our command, and not with the plan's own tools."""

    def own_command(self, name: str) -> str:
        """One of our commands, started in the way that the check command is, as in `uv run ralph-check skip`."""
        usual = re.fullmatch(r"(.*\bralph[-_]check) check|(.*?)pytest --ralph-complete", self.check_command)
        if usual is None:
            return f"ralph-check {name}"
        our_program, before_pytest = usual.groups()
        if our_program:
            return f"{our_program} {name}"
        program = "ralph_check" if before_pytest.endswith("-m ") else "ralph-check"
        return f"{before_pytest}{program} {name}"


def _with_commands(lead: str, *commands: tuple[str, str]) -> str:
    # A command keeps a line of its own, since a line break would change it.
    return "\n".join([wrap(lead), *(f"{label} command: {command}" for label, command in commands)])


def _limits(brief: Brief) -> str:
    cap = f"at most {brief.max_iterations} iterations" if brief.max_iterations else "no cap on its iterations"
    sentences = [f"This is an unattended loop with {cap}."]
    if brief.words:
        sentences.append("Decide everything yourself, and never enter plan mode.")
    if brief.scope.story_filter:
        sentences.append(
            f"The story filter is {flatten(brief.scope.story_filter)}: work on those stories and no others."
        )
    if brief.resumed:
        sentences.append("This is a resumed run, so look at what earlier iterations left before you begin anything.")
    return " ".join(sentences)


def _how_to_promise(brief: Brief) -> str:
    tag = re.fullmatch(r"<([\w-]+)>\{phrase\}</\1>", brief.signal)
    if not tag:
        phrase = brief.signal.replace("{phrase}", brief.phrase)
        return f"give the promise: end your reply with a line that holds only the phrase {phrase} and no tag."
    return (
        f"give the promise: end your reply with a line that holds only {brief.phrase} between an opening and a "
        f"closing XML-style tag named {tag[1]}. Write that tag at no other time."
    )


def _tests(brief: Brief) -> str:
    sentences, commands = ["Find how this project runs its tests, and run them after each change."], []
    if brief.test_command:
        sentences, commands = ["Test each change."], [("Test", brief.test_command)]
    if brief.verify:
        sentences.append("Each verify command must pass.")
        commands += [("Verify", command) for command in brief.verify]
    terms = brief.evidence
    if brief.verify or terms.stories or terms.plan_commands or terms.require or terms.reviewer:
        sentences.append(what_is_checked(terms, in_brief=True))
    return _with_commands(" ".join(sentences), *commands)


def _scope_ids(scope: Scope, phrase: str) -> str:
    if scope.mode is ScopeMode.SPEC:
        return f" (id {flatten(scope.spec_id, phrase)})"
    if scope.description == EVERY_PENDING_EPIC:
        # Which epics are pending changes with the work, and a snapshot must not. Each verdict gives the ids in hand.
        return ""
    return f" (ids {flatten(some_of(list(scope.epic_ids)), phrase)})"


def _opening(brief: Brief, words: PromptWords) -> str:
    return words.opening.format(
        scope=flatten(brief.scope.description, brief.phrase),
        ids=_scope_ids(brief.scope, brief.phrase),
        path=flatten(brief.plan_path),
    )


def _how_to_work(brief: Brief, words: PromptWords) -> str:
    then = ", push nothing, and end your turn" if brief.hook is LoopHook.OURS else ", and push nothing"
    lead = (
        f"{words.how_to_work} {words.how_to_commit}{then}. "
        "Prefer your file tools, git status, add and commit, and the commands given here, since others may wait "
        "for approval."
    )
    if brief.can_mark:
        return _with_commands(lead, ("Mark", f"{brief.own_command('mark-complete')} ID"))
    return wrap(lead)


def _how_to_stop(brief: Brief) -> str:
    verdicts = f"On {'no_epics or ' if brief.scope.mode is ScopeMode.EPIC else ''}a verdict that begins with stop"
    if brief.hook is LoopHook.OURS:
        return wrap(f"{verdicts}, say what is left and why, and end your turn.")
    lead = (
        f"{verdicts}, run the stop command, and say what is left and why. Saying that you stop does not end the "
        "loop. Only if ralph-check cannot be made to run at all, delete the loop's state file instead."
    )
    return _with_commands(lead, ("Stop", f"{brief.own_command('stop')} --reason TEXT"))


def _plan_paragraphs(brief: Brief, words: PromptWords) -> Iterator[str]:
    yield wrap(f"{_opening(brief, words)} {_limits(brief)}")
    yield _with_commands(_HOW_TO_CHECK[brief.hook], ("Check", brief.check_command))
    yield _how_to_work(brief, words)
    yield from map(wrap, words.closing_paragraphs)
    yield _tests(brief)
    yield _with_commands(_GIVING_UP, ("Skip", f"{brief.own_command('skip')} ID --reason TEXT"))
    yield _how_to_stop(brief)
    yield wrap(f"Only on complete, {_how_to_promise(brief)}")


def _request_paragraphs(brief: Brief) -> Iterator[str]:
    yield wrap(_limits(brief))
    yield _tests(brief)
    yield wrap(f"Only when the request is wholly met, {_how_to_promise(brief)}")


def instructions(brief: Brief) -> str:
    """Our own part of the prompt, which is all of it unless there is a request."""
    paragraphs = list(_plan_paragraphs(brief, brief.words) if brief.words else _request_paragraphs(brief))
    paragraphs += [wrap(f"Project rule: {rule}") for text in brief.rules if (rule := flatten(text, brief.phrase))]
    return "\n\n".join(paragraphs)


def assemble(brief: Brief) -> str:
    """The whole prompt. A request comes first, exactly as its author wrote it."""
    return "\n\n".join(part for part in (brief.request.strip("\n"), instructions(brief)) if part)
