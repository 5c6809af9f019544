"""A turn and the Stop that ends it, in terms that every host shares."""

from typing import Any, NamedTuple

from ralph_check.sandbox.hook_process import HookExit


class Block(NamedTuple):
    """One step of a turn: something that the model says or does, or a record that the client adds."""

    kind: str
    text: str
    input: dict[str, Any] | None = None
    result: str = ""


class Reply(NamedTuple):
    """What a host makes of one hook's exit. `reason` goes to the model, and `message` to the person."""

    blocks: bool
    explanation: str
    reason: str = ""
    message: str = ""
    prevents: bool = False
    failed: bool = False


class Stop(NamedTuple):
    """One Stop event and what came of it."""

    continued: bool
    fed_back: str
    """What the model is given next."""
    replies: tuple[Reply, ...]
    exits: tuple[HookExit, ...]
    state: bytes | None
    payload: str = ""
    hook_seconds: float = 0
