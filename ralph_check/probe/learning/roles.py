"""Telling what a key of a state file is for, by its name."""

import re
from collections.abc import Iterable

_COUNTED = ("iteration", "iter", "cycle", "round", "turn", "loop", "pass", "attempt", "step", "continuation", "task")
_NOUN = f"(?:{'|'.join(_COUNTED)})"

# Each role's patterns, the surest first. They match a name in snake case.
_NAMES = {
    "active": (r"((is|loop)_)?active", r"((is|loop)_)?(running|enabled|armed)"),
    "iteration": (
        *(rf"((current|global|loop)_)?{noun}(_(count|num|number))?" for noun in _COUNTED[:5]),
        rf"current_{_NOUN}|{_NOUN}_(count|counter|num|number)",
        rf"count|counter|{_NOUN}s(_done|_run)?",
    ),
    "max_iterations": (
        rf"max(imum)?_(\w+_)?{_NOUN}(e?s|_count)?",
        rf"{_NOUN}s?_(limit|cap|max|budget)|max|limit|cap|budget",
    ),
    "promise": (
        r"(\w+_)?promise",
        r"(completion|complete|done|finish|exit|stop)_(phrase|signal|marker|token|word|text|string)|phrase|until|done_when",
        r"(\w+_)?goal",
    ),
    "session": (r"((claude|owner|claimed)_)?session(_id)?|owner",),
    "transcript": (r"(session_)?transcript(_path|_file)?",),
    "started_at": (r"start(ed)?_(at|time)|created_at",),
    "project": (r"project_(path|root|dir)", r"cwd|work(ing)?_?dir(ectory)?"),
    "prompt": (r"(\w+_)?prompt(_text)?", r"task|objective|instructions?|request|goal"),
}


def snake_case(key: str) -> str:
    """A key as it would be spelt with underscores."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()


def roles_among(keys: Iterable[str], is_json: bool) -> dict[str, str]:
    """The likeliest of these keys for each role that has one."""
    names = {key: snake_case(key) for key in keys}
    roles: dict[str, str] = {}
    for role, patterns in _NAMES.items():
        free = [key for key in names if key not in roles.values()]
        fitting = [key for pattern in patterns for key in free if re.fullmatch(pattern, names[key])]
        if role == "max_iterations" and "iteration" in roles:
            # Of several caps, the counter's own is the one that bears its name.
            fitting.sort(key=lambda key: names[roles["iteration"]] not in names[key])
        if fitting and (is_json or role != "prompt"):
            roles[role] = fitting[0]
    return roles
