"""What a story's own words say about its work."""

import functools
import os
import re
from collections.abc import Iterator, Sequence

from ralph_check.plans.model import Story
from ralph_check.vocabulary import ReviewKind

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_SAYS_NOTHING = (
    "add all and are build but can code create file fix for from function has implement into its make new next not "
    "plan should spec src story support task test that the this todo update use when with work write"
)
_CHECKPOINT = re.compile(
    r"""(?ix)
    \[(verify|checkpoint)\]
    | ^[\W\d]*([a-z]{1,2}-?\d[\w.]*\W+)?(
        ((final|quality|verification|phase\ \w+)\ )?checkpoint(\ (final|\d+))?\W*?([:\u2013\u2014]|\ -|$)
        | (verify\ (all\ |the\ )?acceptance\ criteria | ensure\ (that\ )?all\ tests\ pass
          | run\ (the\ |all\ )?(full\ |whole\ )?(tests|test\ suite|linter|checks))\W*$
        | (run|verify|confirm|ensure)\ ([\w']+\ ){0,8}fails?\W*$
    )"""
)
_NEGATION = re.compile(r"(?i)\b(no|not|never|without|avoid|remove|replace|resolve|finish|fill|stop|instead)\b|n't\b")
_ASKS_FOR = {
    ReviewKind.STUB: (
        r"\b(add|create|write|leave|as|with|just|only|be) (?!the |no )(\w+ ){0,2}"
        r"(stub|skeleton|(?-i:TODO)(?! (list|item|app)))"
        r"|^[\W\d]*(\w*\d\W+)?(stub|scaffold|hard-?code)\b|\bplaceholder (impl|func|method|module|class)"
        r"|\b(raise|throw|return)s? \W*(an? )?\W*not.?implemented|\b(use|with|return|show)s? (mock|sample|fake) data"
    ),
    ReviewKind.TEST_SWITCHED_OFF: (
        r"\b(skip|disabl|xfail|quarantin|pending)\w* (\w+ ){0,3}tests?\b"
        r"|\btests? (\w+ ){0,3}(skip|disabl|xfail|pending)"
    ),
    ReviewKind.SUPPRESSION: (
        r"noqa|ts-(ignore|nocheck)|eslint-disable|nolint|type: ignore|(suppress|silenc).*(warning|lint)"
    ),
    ReviewKind.SWALLOWED_ERROR: (
        r"\b(ignor|swallow|suppress)\w* (\w+ ){0,3}(error|exception|failure)"
        r"|best.effort|\b(should|must|may|to) fail silently"
        r"|\b(error|exception|failure)s? (\w+ ){0,4}(ignored|swallowed)|\bnever (throw|raise)"
    ),
}
_PUTS_OFF = re.compile(
    r"(?i)\b((later|future|next|follow-up) (plan|story|task|release|phase)|comes? later|for later|out of scope)\b"
)
_CHANGING = r"\b(add|allow|bump|change|disable|drop|edit|fix|ignore|increase|lower|raise|relax|set|turn|update)"
_OF_AN_INTERFACE = r"(?<!line )(?<!user )(?<!web )\binterface\b|\b(abstract|base class)\b"
_PROVIDING = r"\b(add|build|configure|create|fix|implement|install|introduce|migrate|set ?up|switch|write)"
_SETS_UP = (
    r"\b(scaffold|bootstrap)|\b(set ?up|initiali[sz]e|install|configure) (\S+ ){0,4}"
    r"(project|repo|package|workspace|dependenc|tooling|test|environment)"
    r"|\b(add|create) (\S+ ){0,3}(project (structure|skeleton)|test(ing)? (command|framework|infra|runner|script))"
    r"|\bproject (set-?up|init|scaffold)|\b(fix|repair) (\S+ ){0,3}(build|ci|environment|tests|test (command|suite))\b"
)
_FIXES_TESTS = re.compile(
    r"(?i)\b(fix|repair) (\S+ ){0,3}(tests?|specs?|suite|build|ci)\b|\b(make|get) (\S+ ){1,4}(pass|green)"
)
_ABOUT_CI = r"(?-i:\bCI\b)|\b(workflow|pipeline|github actions)"


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower())


@functools.lru_cache(maxsize=4096)
def distinctive_words(text: str) -> set[str]:
    """The stems of the words that say what a text or a name is about."""
    return {_stem(word) for word in _WORD.findall(text) if len(word) > 2} - set(map(_stem, _SAYS_NOTHING.split()))


def text_of(story: Story) -> str:
    """All that a story asks for."""
    return "\n".join([story.title, story.description, *(each.text for each in story.criteria)])


def _clauses(stories: Sequence[Story]) -> Iterator[str]:
    for story in stories:
        yield from re.split(r"[.;!?]\s|\n", text_of(story))


def _asks(stories: Sequence[Story], pattern: str) -> bool:
    matches = (re.search(pattern, clause, re.IGNORECASE) for clause in _clauses(stories))
    return any(found and not _NEGATION.search(found.string, 0, found.start()) for found in matches)


def is_checkpoint(story: Story) -> bool:
    """Whether a task only stops to check the work before it."""
    return bool(_CHECKPOINT.search(story.title[:300]))


def asks_for_sign(stories: Sequence[Story], kind: ReviewKind, code: str) -> bool:
    """Whether a story asks for signs of this kind, or itself puts off what this one is about."""
    if _asks(stories, _ASKS_FOR[kind]) or (code == "raise NotImplementedError" and _asks(stories, _OF_AN_INTERFACE)):
        return True
    put_off = (_PUTS_OFF.sub("", clause) for clause in _clauses(stories) if _PUTS_OFF.search(clause))
    return any(distinctive_words(clause) & distinctive_words(code) for clause in put_off)


def asks_to_change(stories: Sequence[Story], path: str) -> bool:
    """Whether a story asks for a change to a file, by its name with or without the ending."""
    name = os.path.basename(path).lstrip(".")
    # "Fix the lint errors" does not ask for a change to lint.toml.
    by_stem = rf" (the |its |our )?(\w+ )?{re.escape(os.path.splitext(name)[0])}\b(?! (error|warning|failure))"
    return _asks(stories, rf"{_CHANGING}({by_stem}|\b((?! and ).)* (in|to) \S*{re.escape(name)})")


def asks_for_a_build(stories: Sequence[Story]) -> bool:
    """Whether a story asks for the very files that a build writes."""
    return _asks(stories, r"\b(re-?build|regenerate|commit|update|publish) (\S+ ){0,3}\W?(dist|bundle|build output)\b")


def asks_to_make_it_work(stories: Sequence[Story], missing: str) -> bool:
    """Whether a story may make a verify command work: by a set-up, a repair, or adding what is `missing`."""
    named = [rf"{_PROVIDING} .{{0,40}}(?<![\w-]){re.escape(missing)}(?![\w-])"] if missing else []
    return any(_asks(stories, pattern) for pattern in (_SETS_UP, *named))


def asks_to_fix_tests(stories: Sequence[Story]) -> bool:
    """Whether a story's title is about making failing tests pass. Any story may have that among its criteria."""
    return any(_FIXES_TESTS.search(story.title) for story in stories)


def asks_to_change_ci(stories: Sequence[Story]) -> bool:
    """Whether a story is about taking steps out of CI, or making them optional."""
    about_ci = [story for story in stories if re.search(_ABOUT_CI, text_of(story), re.IGNORECASE)]
    loosening = r"\b(drop|remove|delete|disable|replace|migrate|switch|simplify|merge|optional|non-blocking)"
    return _asks(about_ci, loosening)


def _likeness(story: Story, words: set[str], others: Sequence[Story]) -> int:
    own = distinctive_words(story.title).difference(*(distinctive_words(text_of(each)) for each in others))
    # One word of a long title may well be a coincidence.
    shared, needed = len(own & words), 1 if len(own) <= 4 else 2
    return shared if shared >= needed else 0


def named_after(name: str, stories: Sequence[Story]) -> Story | None:
    """Which of some stories a test or a file is named after, by the words that its title alone has."""
    words = distinctive_words(name)
    near = [story for story in stories if words & distinctive_words(story.title)]
    scores = {story: _likeness(story, words, [each for each in stories if each is not story]) for story in near}
    best = [story for story, score in scores.items() if score == max(scores.values()) > 0]
    return best[0] if len(best) == 1 else None


def is_about(test_id: str, stories: Sequence[Story], among: Sequence[Story]) -> bool:
    """Whether a test is named after one of some stories, or after something that it alone `among` them all asks for."""
    keys, own_name = {story.key for story in stories}, distinctive_words(test_id.rpartition("::")[2])
    if not any(distinctive_words(test_id) & distinctive_words(text_of(story)) for story in stories):
        return False
    if story := named_after(test_id, among):
        return story.key in keys
    asking = [story.key for story in among if own_name and own_name <= distinctive_words(text_of(story))]
    return len(asking) == 1 and asking[0] in keys
