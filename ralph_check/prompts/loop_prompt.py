"""The prompt that a Stop hook feeds back. It depends on the project's files alone, never on the machine."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.ledger.evidence import EvidenceTerms
from ralph_check.plans.format import PromptWords
from ralph_check.plans.model import Scope
from ralph_check.prompts.plain import flatten, wrap
from ralph_check.prompts.what_is_checked import what_is_checked
from ralph_check.state.dialect import MARKDOWN, USUAL_SIGNAL

REQUEST_PHRASE = "DONE"

_CHECK_FIRST = (
    "Run the check first in every iteration, and relay its verdict. Never judge completion yourself. "
    "A check that could not run is something to mend; the third time running, treat it as a stop verdict."
)
_EACH_STORY = "Each story is judged when you mark it, so mark one at a time, and run the check before the next."
_CRITERIA = (
    "Unit, integration and feature criteria need passing tests. A manual criterion needs a recorded self-assessment. "
    "Never self-assess a criterion whose approach is target or one that you do not know, and never count it as met: "
    "name it in your summary. It does not keep its story from being closed on the other criteria."
)
_GIVING_UP = (
    "Give up on a story after three failures, counting only red test runs that follow an edit, "
    "or when its criteria are too ambiguous to judge. The check then passes over it."
)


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


def _command(lead: str, label: str, command: str) -> str:
    # A command keeps a line of its own, since a line break would change it.
    return f"{wrap(lead)}\n{label}: {command}"


def _limits(brief: Brief) -> str:
    cap = f"at most {brief.max_iterations} iterations" if brief.max_iterations else "no cap on its iterations"
    sentences = [f"This is an unattended loop with {cap}, and this prompt comes back each time you stop."]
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
        return f"To give the promise, end your reply with a line that holds only the phrase {phrase} and no tag."
    return (
        f"To give the promise, end your reply with a line that holds the phrase {brief.phrase} "
        f"between an opening and a closing XML-style tag named {tag[1]}. "
        "The tag holds only the phrase. Do not write the tag at any other time."
    )


def _tests(brief: Brief) -> str:
    if brief.test_command:
        return _command("Run the tests after each change.", "Test command", brief.test_command)
    return wrap("No test command is known. Find how this project runs its tests, and run them after each change.")


def _how_to_stop(words: PromptWords) -> str:
    return (
        f"A stop verdict is {words.stop_verdicts}. On one, report what "
        f"is left and why, and delete the state file, which is {MARKDOWN.file} unless the check names another. "
        "That is the only way to end without the promise: saying that you are stopping does not end the loop, "
        "and nor does setting active to false."
    )


def _how_to_work(words: PromptWords) -> str:
    return (
        f"When the check answers work, {words.how_to_work}. Nobody is there to answer, so decide every gate yourself, "
        f"and plan inline without entering plan mode. {words.how_to_commit}. Push nothing."
    )


def _plan_paragraphs(brief: Brief, words: PromptWords) -> Iterator[str]:
    yield wrap(
        words.opening.format(scope=flatten(brief.scope.description, brief.phrase), path=flatten(brief.plan_path))
    )
    yield wrap(_limits(brief))
    yield _command(_CHECK_FIRST, "Check command", brief.check_command)
    yield wrap(f"Give the promise only when the check answers complete, which means that {words.complete_means}.")
    yield wrap(_how_to_promise(brief))
    yield wrap(_how_to_stop(words))
    yield wrap(_how_to_work(words))
    yield _tests(brief)
    yield wrap(f"{_EACH_STORY} {what_is_checked(brief.evidence)}")
    yield wrap(_CRITERIA)
    yield _command(_GIVING_UP, "Skip command", "ralph-check skip ID --reason TEXT")
    yield from map(wrap, words.closing_paragraphs)


def _request_paragraphs(brief: Brief) -> Iterator[str]:
    yield wrap(_limits(brief))
    yield _tests(brief)
    for command in brief.verify:
        yield _command("The request is not met until this passes.", "Verify command", command)
    yield wrap(f"The work is judged when you give the promise. {what_is_checked(brief.evidence)}")
    yield wrap(f"Give the promise only when the request is wholly met. {_how_to_promise(brief)}")


def instructions(brief: Brief) -> str:
    """Our own part of the prompt, which is all of it unless there is a request."""
    paragraphs = list(_plan_paragraphs(brief, brief.words) if brief.words else _request_paragraphs(brief))
    paragraphs += [wrap(f"Project rule: {rule}") for text in brief.rules if (rule := flatten(text, brief.phrase))]
    return "\n\n".join(paragraphs)


def assemble(brief: Brief) -> str:
    """The whole prompt. A request comes first, exactly as its author wrote it."""
    return "\n\n".join(part for part in (brief.request.strip("\n"), instructions(brief)) if part)
