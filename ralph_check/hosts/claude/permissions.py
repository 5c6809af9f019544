"""Whether the client's settings let a loop work without one approval prompt."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ralph_check.hosts.claude.settings import ClientSettings
from ralph_check.system.documents import mapping


def _covers(rule: str, command: str) -> bool:
    if rule == "Bash":
        return True
    pattern = (
        rule[5:-1].replace("[", "[[]").replace("?", "[?]") if rule.startswith("Bash(") and rule.endswith(")") else ""
    )
    if pattern.endswith((":*", " *")):
        return fnmatchcase(command, pattern[:-2]) or fnmatchcase(command, f"{pattern[:-2]} *")
    return fnmatchcase(command, pattern)


def missing_rules(settings: ClientSettings, commands: Sequence[str]) -> list[str]:
    """The allow rules to add for edits and for `commands`. A command that ends in ` ...` takes arguments."""
    modes = [mapping(file.values.get("permissions")).get("defaultMode") for file in settings.in_force()]
    mode = next(filter(None, reversed(modes)), "default")
    allowed = settings.permission_rules("allow")
    withheld = settings.permission_rules("deny") + settings.permission_rules("ask")
    missing = []
    edits = any(rule in ("Edit", "Edit(**)", "Edit(./**)", "Edit(/**)") for rule in allowed)
    if "Edit" in withheld or not (edits or mode in ("acceptEdits", "bypassPermissions")):
        missing.append("Edit")
    for command in dict.fromkeys(commands):
        permitted = mode == "bypassPermissions" or any(_covers(rule, command) for rule in allowed)
        if not permitted or any(_covers(rule, command) for rule in withheld):
            missing.append(f"Bash({command[:-4]}:*)" if command.endswith(" ...") else f"Bash({command})")
    return missing
