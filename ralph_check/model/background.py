"""Work that an agent has left running in the background. Our hook loads this on every stop, so it stays light."""

import re

_SERVICE = re.compile(
    r"(?i)(?<![\w/.-])(dev|serve|server|runserver|preview|storybook|uvicorn|gunicorn|nodemon|http\.server)(?![\w/.-])"
    r"|\b(npm|pnpm|yarn|bun) (run )?(start|watch)\b|\bflask run\b|\bcompose up\b|\btail -f\b|\bvite$|\bserver\.\w+$"
)
_ENDS_BY_ITSELF = re.compile(r"(?i)test|\b(spec|check|lint|build|install|add|sync|e2e)s?\b")
_WATCHING = re.compile(r"(?i)--watch(all)?(?![\w=-])")


def is_service(words: str) -> bool:
    """Whether a command, or its description, is plainly one that never ends, such as a dev server."""
    return bool(_WATCHING.search(words) or (_SERVICE.search(words) and not _ENDS_BY_ITSELF.search(words)))
