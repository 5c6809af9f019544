"""The options that a command has as `--x` and pytest as `--ralph-x`.

Every pytest run loads this module, so it imports nothing.
"""

MODES = {
    "probe": "Replay turn shapes against every installed Stop hook.",
    "complete": "Say whether the plan is done.",
    "review": "Say whether this branch can be merged, story by story.",
    "prompts": "Lint the assembled prompts, and compare them with their snapshots.",
    "gate": "Run the probe, the prompts and pre-flight together.",
}

_PROBING = ("probe", "gate")
_LOOP = ("prompts", "gate")
_PLAN = ("complete", *_LOOP)
_PLAN_OR_BRANCH = (*_PLAN, "review")
_SAME_AS_PLAN = "Another name for the plan option."


class Option:
    """`value` is what the help calls its value, and is empty for a flag. `modes` are those that take it."""

    def __init__(self, value: str, modes: tuple[str, ...], help: str, repeats: bool = False) -> None:
        self.value, self.modes, self.repeats = value, modes, repeats
        self.help = f"{help} May repeat." if repeats else help


OPTIONS = {
    "host": Option(
        "HOST",
        _PROBING,
        "The agent that runs the hooks: claude, codex or gemini. The default is the setting host, or claude.",
        repeats=True,
    ),
    "hook": Option(
        "HOOK",
        ("probe", *_LOOP),
        "A plugin, a repository, a skill, a script or sample:NAME, in place of the installed hooks.",
        repeats=True,
    ),
    "agent": Option(
        "CMD", ("probe",), "Probe the hooks that this agent command loads. The default is that of the last run, if any."
    ),
    "shape": Option("NAME", ("probe",), "Play only this shape, or those that a pattern matches.", repeats=True),
    "strict": Option("", _PROBING, "Fail on advisory shapes too."),
    "all-hooks": Option(
        "", ("probe", *_LOOP), "Even with no sandbox, also run hooks that drive no loop or are not installed."
    ),
    "hook-timeout": Option("TIME", _PROBING, "How long to wait for a hook. The default is 10 seconds."),
    "live": Option("", _PROBING, "Also play the shapes under the real client, against a scripted model."),
    "client": Option("PATH", _PROBING, "The client for a live probe. The default is the host's own, on PATH."),
    "html": Option("FILE", ("probe", "review"), "Write the result as one self-contained page too."),
    "markdown": Option("FILE", ("review",), "Write it as markdown too, for a pull request or a CI summary."),
    "base": Option(
        "REF",
        ("review",),
        "What the branch is to be merged into. The default is the pull request's base, or else the default branch.",
    ),
    "allow-unread": Option("", ("review",), "Exit 0 even if the answer is read, provided that no review item is open."),
    "scope": Option("SCOPE", _PLAN, "The DPM epics, or the one spec, to work on, such as 02-03 or spec:2.", True),
    "plan": Option("FILE", _PLAN_OR_BRANCH, "The plan, in any format. The default is the only one in a usual place."),
    "prd": Option("FILE", _PLAN_OR_BRANCH, _SAME_AS_PLAN),
    "dpm": Option("FILE", _PLAN, _SAME_AS_PLAN),
    "tag": Option("NAME", _PLAN_OR_BRANCH, "Which list of a Taskmaster file that has several."),
    "story-filter": Option("LIST", _PLAN_OR_BRANCH, "Only these stories: ids, numbers and ranges, with commas."),
    "verify-command": Option(
        "CMD", _PLAN_OR_BRANCH, "A command that must pass before work counts as complete.", repeats=True
    ),
    "require": Option(
        "GRADE",
        _PLAN,
        "The lowest grade that may finish: marked, passing, tested or proven. No review item may be left.",
    ),
    "reviewer": Option(
        "CMD",
        (*_LOOP, "review"),
        "Who reads each story against its criteria: claude, codex, gemini, opencode, or a command line.",
    ),
    "trust-plan-commands": Option("", _PLAN, "Run the plan's own test commands, as they stand now."),
    "request": Option("TEXT", (*_LOOP, "review"), "Loop on this text, in place of a plan."),
    "request-file": Option("FILE", _LOOP, "Loop on this file's text."),
    "max-iterations": Option(
        "N",
        _LOOP,
        "The most iterations that the loop may take; 0 is no limit. The default is 50, or twice the open stories.",
    ),
    "completion-promise": Option("PHRASE", _LOOP, "The phrase that ends the loop."),
    "run": Option("NAME", _LOOP, "Use the options of the table [runs.NAME] in the settings."),
}
