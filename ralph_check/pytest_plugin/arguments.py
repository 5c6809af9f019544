"""Which mode the typed arguments ask for, and which options each mode takes."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.option_table import OPTIONS
from ralph_check.system.errors import RalphError


class ModeSpec(NamedTuple):
    """A mode, with the command that it stands for. Its class is named, so that only the chosen one is imported."""

    name: str
    command: str
    module: str
    class_name: str

    @property
    def options(self) -> set[str]:
        """Those that it takes besides `json`, without `--ralph-`."""
        return {name for name, option in OPTIONS.items() if self.name in option.modes}


_MODES = (
    ModeSpec("probe", "probe", "probe_mode", "ProbeMode"),
    ModeSpec("gate", "gate", "probe_mode", "GateMode"),
    ModeSpec("complete", "check", "complete_mode", "CompleteMode"),
    ModeSpec("review", "review", "review_mode", "ReviewMode"),
    ModeSpec("prompts", "prompt", "prompt_mode", "PromptsMode"),
)


def _our_options(typed: Sequence[str]) -> set[str]:
    return {each.partition("=")[0].removeprefix("--ralph-") for each in typed if each.startswith("--ralph-")}


def likeliest_mode(typed: Sequence[str]) -> ModeSpec:
    """The first mode that was typed, or else the probe, whose exit codes then apply to the error."""
    return next((mode for mode in _MODES if mode.name in _our_options(typed)), _MODES[0])


def usage_error(typed: Sequence[str]) -> RalphError | None:
    """What is wrong with these arguments, unless they name one mode and only options that it takes."""
    given = _our_options(typed)
    modes = [mode for mode in _MODES if mode.name in given]
    if len(modes) != 1:
        flags = ", ".join(f"--ralph-{mode.name}" for mode in _MODES)
        return RalphError(
            f"{len(modes)} modes were typed",
            f"give exactly one of {flags} on the command line itself, and not in addopts or an @file",
        )
    if stray := given - {modes[0].name, "json", *modes[0].options}:
        return RalphError(f"--ralph-{min(stray)} does not apply to --ralph-{modes[0].name}", "leave it out")
    return None


def json_file(typed: Sequence[str]) -> str | None:
    """The value of `--ralph-json`. It is read here, since it is wanted even if pytest refuses the other arguments."""
    for index, word in enumerate(typed):
        if word.startswith("--ralph-json="):
            return word.partition("=")[2]
        if word == "--ralph-json" and index + 1 < len(typed):
            return typed[index + 1]
    return None
