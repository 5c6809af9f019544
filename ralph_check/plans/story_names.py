"""What people call a story, and which stories a commit's message names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ralph_check.plans.known_tasks import words_of
from ralph_check.plans.model import Story

TRAILER = "Story"
MADE_UP_ID = r"t-[0-9a-f]{6}(?:-[0-9]+)?"
"""The id that we give a task which has none of its own."""

_TRAILERS = rf"(?im)^{TRAILER}:[ \t]*(.+?)[ \t\r]*$"
_TOKEN = r"[^\W_]+(?:[-_.][^\W_]+)*"
_NUMBERED = r"(?i)\b(?:story|task|subtask|feature|item)[ #:-]{0,2}([0-9]+(?:\.[0-9]+)*[a-z]?)\b"
_CONVENTIONAL_LEAD = r"^\w+(\([^)]*\))?!?: *"


def is_made_up(story_id: str) -> bool:
    """Whether an id means nothing to people, who know that task by its title."""
    return bool(re.fullmatch(MADE_UP_ID, story_id))


def name_of(ref: str, title: str) -> str:
    """A story's reference and title, as a report shows them."""
    if title and (is_made_up(ref) or title.startswith(f"{ref} ")):
        return title
    return f"{ref} {title}".strip()


class Names:
    """Finds stories in messages. Only the subject and our trailer count, since a body may speak of any story."""

    def __init__(self, stories: Iterable[Story]) -> None:
        self._by_id: dict[str, str] = {}
        self._by_words: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for story in stories:
            self._by_id |= dict.fromkeys((story.id, story.ref), story.key)
            for words in {words_of(story.title), words_of(story.label)} - {()}:
                self._by_words[words].append(story.key)
        # An id that is an ordinary word counts only as it is spelt, and a bare number only after a word such as "task".
        self._in_any_case = {
            name.lower(): key
            for name, key in self._by_id.items()
            if re.search("[0-9]", name) and re.search("[A-Za-z]", name)
        }

    def _by_title(self, subject: str) -> list[str]:
        for text in (subject, re.sub(_CONVENTIONAL_LEAD, "", subject)):
            if len(keys := self._by_words.get(words_of(text), [])) == 1:
                return keys
        return []

    def _by_token(self, token: str) -> str | None:
        if token.isupper() and token in self._by_id:
            return self._by_id[token]
        return self._in_any_case.get(token.lower())

    def in_message(self, message: str) -> list[str]:
        """The keys of the stories that a commit's message names."""
        subject = message.strip().partition("\n")[0][:1000]
        keys = [self._by_id.get(each) for each in re.findall(_TRAILERS, message)]
        if not any(keys):
            keys = [*self._by_title(subject)]
        if not any(keys):
            keys = [*map(self._by_token, re.findall(_TOKEN, subject))]
            keys += [self._by_id.get(each) or self._by_id.get(f"#{each}") for each in re.findall(_NUMBERED, subject)]
        return list(dict.fromkeys(filter(None, keys)))


def naming(message: str, story: Story, among: Iterable[Story]) -> str:
    """A commit's message, with a trailer unless it names this story and no other."""
    if Names(among).in_message(message) == [story.key]:
        return message
    message = message.rstrip()
    has_trailers = re.search(r"\n\n([\w-]+: .*\n?)+\Z", message)
    return "\n".join([message, *([] if has_trailers else [""]), f"{TRAILER}: {' '.join(story.id.split())}"])
