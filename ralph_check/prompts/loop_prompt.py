"""The prompt that a Stop hook feeds back. It depends on the project's files alone, never on the machine."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.plans.scope import Scope
from ralph_check.prompts.plain import flatten, wrap
from ralph_check.protocol.state import MARKDOWN

PHRASES = {"epic": "ALL_EPICS_COMPLETE", "spec": "SPEC_DELIVERED", "prd": "COMPLETE", "request": "DONE"}

_CHECK_FIRST = (
    "Run the check first in every iteration, and relay its verdict. Never judge completion yourself. "
    "A check that could not run is something to mend; the third time running, treat it as a stop verdict."
)
_CRITERIA = (
    "Unit, integration and feature criteria need passing tests. A manual criterion needs a recorded self-assessment. "
    "Never self-assess a criterion whose approach is target or one that you do not know, and never count it as met: "
    "name it in your summary. It does not keep its story from being closed on the other criteria."
)
_GIVING_UP = (
    "Give up on a story after three failures, counting only red test runs that follow an edit, "
    "or when its criteria are too ambiguous to judge. The check then passes over it."
)
_DPM_GATES = (
    "At the retro gate, apply the safe categories (codebase discoveries and patterns worth reusing), defer the rest, "
    "list both, and retire no observation. At the change-type gate, take the unattended path that /dpm:do "
    "describes for autonomous mode. /dpm:pivot is forbidden."
)


class Brief(NamedTuple):
    """All that goes into a prompt."""

    scope: Scope
    phrase: str
    max_iterations: int
    check_command: str
    test_command: str | None = None
    prd_path: str = ""
    request: str = ""
    verify: Sequence[str] = ()
    rules: Sequence[str] = ()
    resumed: bool = False
    bare_signal: bool = False
    """The hook looks for the phrase itself, with no tag."""


def _command(lead: str, label: str, command: str) -> str:
    # A command keeps a line of its own, since a line break would change it.
    return f"{wrap(lead)}\n{label}: {command}"


def _opening(brief: Brief) -> str:
    scope = flatten(brief.scope.description, brief.phrase)
    return {
        "epic": (
            f"Build these epics of the DPM plan, as fixed at launch: {scope}. Take ready epics first; "
            "a held epic follows once its blocker is complete."
        ),
        "spec": (
            f"Deliver {scope} from the DPM plan. While the check answers plan, some requirement is untraced or some "
            "epic has no stories: plan the epics with /dpm:epics first, and build nothing until it answers work."
        ),
        "prd": f"Build the stories of the PRD in {flatten(brief.prd_path)}.",
    }[brief.scope.mode]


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
    if brief.bare_signal:
        return f"To give the promise, end your reply with a line that holds only the phrase {brief.phrase} and no tag."
    return (
        f"To give the promise, end your reply with a line that holds the phrase {brief.phrase} "
        "between an opening and a closing XML-style tag named promise. "
        "The tag holds only the phrase. Do not write the tag at any other time."
    )


def _completion(brief: Brief) -> str:
    meaning = {
        "epic": "the epics in scope are done; it does not say that their spec is delivered",
        "spec": "every requirement of the spec is traced and its work is done",
        "prd": "the stories in scope are done",
    }[brief.scope.mode]
    return f"Give the promise only when the check answers complete, which means that {meaning}."


def _tests(brief: Brief) -> str:
    if brief.test_command:
        return _command("Run the tests after each change.", "Test command", brief.test_command)
    return wrap("No test command is known. Find how this project runs its tests, and run them after each change.")


def _how_to_stop(is_dpm: bool) -> str:
    return (
        f"A stop verdict is {'no_epics or ' if is_dpm else ''}any verdict that begins with stop. On one, report what "
        f"is left and why, and delete the state file, which is {MARKDOWN.file} unless the check names another. "
        "That is the only way to end without the promise: saying that you are stopping does not end the loop, "
        "and nor does setting active to false."
    )


def _how_to_work(is_dpm: bool) -> str:
    work = "build the next story that it names, and mark that story done in the PRD once its criteria are met"
    commit = "Commit after each story"
    if is_dpm:
        work = "work through /dpm:do on the story or row that it names"
        commit = (
            "After each story, publish the DPM plan and then commit, since its guard refuses a commit before a publish"
        )
    return (
        f"When the check answers work, {work}. Nobody is there to answer, so decide every gate yourself, "
        f"and plan inline without entering plan mode. {commit}. Push nothing."
    )


def _plan_paragraphs(brief: Brief) -> Iterator[str]:
    is_dpm = brief.scope.mode != "prd"
    yield wrap(_opening(brief))
    yield wrap(_limits(brief))
    yield _command(_CHECK_FIRST, "Check command", brief.check_command)
    yield wrap(_completion(brief))
    yield wrap(_how_to_promise(brief))
    yield wrap(_how_to_stop(is_dpm))
    yield wrap(_how_to_work(is_dpm))
    yield _tests(brief)
    yield wrap(_CRITERIA)
    yield _command(_GIVING_UP, "Skip command", "ralph-check skip ID --reason TEXT")
    if is_dpm:
        yield wrap(_DPM_GATES)


def _request_paragraphs(brief: Brief) -> Iterator[str]:
    yield wrap(_limits(brief))
    yield _tests(brief)
    for command in brief.verify:
        yield _command("The request is not met until this passes.", "Verify command", command)
    yield wrap(f"Give the promise only when the request is wholly met. {_how_to_promise(brief)}")


def instructions(brief: Brief) -> str:
    """Our own part of the prompt, which is all of it unless there is a request."""
    paragraphs = list(_request_paragraphs(brief) if brief.scope.mode == "request" else _plan_paragraphs(brief))
    paragraphs += [wrap(f"Project rule: {rule}") for text in brief.rules if (rule := flatten(text, brief.phrase))]
    return "\n\n".join(paragraphs)


def assemble(brief: Brief) -> str:
    """The whole prompt. A request comes first, exactly as its author wrote it."""
    return "\n\n".join(part for part in (brief.request.strip("\n"), instructions(brief)) if part)
