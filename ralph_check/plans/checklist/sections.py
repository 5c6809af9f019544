"""What a heading or a list item is for, as far as its words tell. They are English words."""

import re
from enum import Enum, auto
from typing import NamedTuple

from ralph_check.plans.known_tasks import words_of


class Section(Enum):
    """What a section holds."""

    REMAINING = auto()
    COMPLETED = auto()
    TASKS = auto()
    SURVEY = auto()
    """It says how things stand, which may or may not be work."""
    NOTES = auto()


_WORK = r"(work|tasks?|items?|steps?|features|issues|bugs|fixes|phases|stories|milestones|gaps|priorit\w+|actions)"
_SECTIONS = {
    Section.COMPLETED: (
        r"((recently|previously|already|verified|what s) )?"
        r"(completed?|done|finished|implemented|resolved|fixed|shipped)"
        rf"( {_WORK}| so far| this \w+)?|{_WORK} (completed?|done)"
    ),
    Section.REMAINING: (
        rf"(\w+ )?(remaining|outstanding|pending|open|unfinished|incomplete|upcoming|planned|active|current|next)"
        rf"( \w+)? {_WORK}( \w+)?"
        rf"|({_WORK} )?(remaining|to ?dos?|left to do|in progress|not started|pending)( {_WORK}| list)?"
        r"|(\w+ ){0,2}backlog|up next|next( up)?|what s (left|next|remaining)|what (remains|is left)"
        rf"|still to do|follow ups?( {_WORK})?|not (yet )?(implemented|done)|blocked|left"
        rf"|blockers?|(known )?bugs|known issues|{_WORK} to (do|fix|build|implement)"
    ),
    Section.TASKS: (
        r"(\w+ ){0,3}(tasks|task list|work items|action items|user stories)|priority queue|stories"
        rf"|(critical|highest|high|medium|low)( priority)?( {_WORK})?"
    ),
}
# A title that ends in one of these, or that is about what is not planned.
_NOTES = re.compile(
    r"\b(notes?|learn(ings?|ed)|lessons?|discover(ies|y)|insights?|decisions?|conventions|principles|guidelines|rules"
    r"|references?|resources|links|introduction|context|background|goals?|objectives?|scope|risks?"
    r"|assumptions|constraints|dependencies|prerequisites|architecture|strategy|approach|structure|stack|commands"
    r"|log|history|changelog|legend|criteria|definition of done|patterns|tips|highlights|usage|workflow|design"
    r"|limitations|caveats|gotchas|questions|conclusion|appendix|glossary|metrics|statistics|files)$"
    r"|^(notes?|lessons|learnings|how to|appendix|out of scope|non goals|not in scope|future|nice to have)\b"
    r"|\b(optional|future|potential|possible) (\w+ )?(enhancements|improvements|work|ideas|features)\b"
)
_SURVEY = re.compile(r"\b(status|state|overview|summary|verification|validation|results|findings|analysis)$")
_LABEL = re.compile(
    r"""(?x) [\W_]*(?:
      (?P<word>(?i:task|iteration|(?:user\ )?story|phase|step|section|milestone|priority|epic|sprint|stage|part|feature
                   |bug|fix|item|issue|wave|tier|chunk))
      \ +\#?(?P<number>(?!E2E)[A-Z]{0,4}-?\d{1,9}(?:[.-]\d{1,9})*[A-Za-z]?|[A-Z](?=[:.]))
    | (?P<id>(?P<prefix>[A-Z]{1,8})[-_]?\d{1,9}(?:[.-]\d{1,9})*[a-z]?)
      (?=[*_\]]*(?:[:.]|\ [\u2013\u2014-]|$)|(?<=\d\d)\ |\])
    | (?P<bare>\d{1,3}(?:\.\d{1,3})*[a-z]?)(?=[.):]|(?<=\.\d)\ |(?<=\.\d\d)\ )
    )(?!\w)[*_\].):\ \u2013\u2014-]*"""
)
_ASKS_FOR_WORK = re.compile(
    r"(?i)[\W_]*(add|implement|fix|create|write|build|remove|refactor|migrate|investigate|update|wire|replace|extract"
    r"|integrate|finish|complete|apply|port|rewrite|set up|support) "
)
_NOTHING = re.compile(
    r"(?i)[\W_]*(none\b|nothing\b|n/a\b|no\b.{0,40}\b(work|tasks?|items?|issues?|steps?|gaps?|bugs?|remaining|left)\b"
    r"|empty\b|(all|every\w*)\b.{0,100}\b(done|completed?|implemented|resolved|finished|addressed)\b|$)"
)


class Label(NamedTuple):
    """How a task's title begins: `Phase 2`, `US-003` or `4.`. Tasks of one `form` are of one series."""

    form: str
    """Its word or its prefix in lower case; empty for a bare number."""
    id: str
    rest: str


def label_of(title: str) -> Label | None:
    """The label that a title begins with, if it has one."""
    found = _LABEL.match(title)
    if found is None:
        return None
    form = (found["word"] or found["prefix"] or "").lower().removeprefix("user ")
    return Label(form, found["number"] or found["id"] or found["bare"], title[found.end() :])


def section_of(title: str) -> Section | None:
    """What a heading says of the section under it. `Phase 3: Validation` is a task, whatever its words."""
    label = label_of(title)
    if label and label.form:
        return None
    name, *remark = re.split(r":| [\u2013\u2014-] ", (label.rest if label else title)[:200].partition("(")[0])
    words = " ".join(words_of(name))
    if _NOTES.search(words) and not asks_for_work(words):
        return Section.NOTES
    if _SURVEY.search(words) and not asks_for_work(words):
        return Section.SURVEY
    if " " not in words and words_of("".join(remark)):
        # "TODO: Add tax" is one task.
        return None
    return next((section for section, pattern in _SECTIONS.items() if re.fullmatch(pattern, words)), None)


def asks_for_work(text: str) -> bool:
    """Whether a text begins as an order to change the project does."""
    return _ASKS_FOR_WORK.match(text) is not None


def says_nothing_is_left(text: str) -> bool:
    """Whether a text only says that a section of remaining work is empty."""
    return _NOTHING.match(text[:300]) is not None
