"""Which skills, commands and agents a session has from outside plugins, and which agent it is."""

import os
import shlex
from pathlib import Path

from ralph_check.hosts.claude.client_options import Options
from ralph_check.hosts.claude.client_settings import LEFT_OUT, ClientSettings, config_folder
from ralph_check.hosts.claude.definitions import Definition, definitions_in
from ralph_check.hosts.claude.front_matter import FrontMatter
from ralph_check.hosts.claude.trust import FolderTrust
from ralph_check.system.documents import mapping
from ralph_check.system.git import repository_top

NO_SLASH_COMMANDS = "the agent command has --disable-slash-commands"
_UNTRUSTED = "the client skips a project agent's hooks in a folder that is not trusted; start claude here, and trust it"


def _project_folders(root: Path) -> list[Path]:
    """The `.claude` folders from `root` up to the top of its repository. Unlike settings, all of them count."""
    top, home, folders = repository_top(root), os.path.realpath(os.path.expanduser("~")), []
    for folder in (root, *root.parents):
        if os.path.realpath(folder) == home:
            break
        if os.path.realpath(folder / ".claude") != os.path.realpath(config_folder()):
            folders.append(folder / ".claude")
        if folder == top:
            break
    return folders


def _unless_shadowed(definitions: list[Definition]) -> list[Definition]:
    """Of those that share a name, the first is loaded. Skills and commands have one set of names."""
    first_of: dict[tuple[bool, str], Definition] = {}
    result = []
    for each in definitions:
        first = each if each.inactive else first_of.setdefault((each.kind == "agent", each.name), each)
        shadowed = f"it is shadowed by {first.path}, which has the same name"
        result.append(each if first is each else each._replace(inactive=shadowed))
    return result


def _in_session(definition: Definition, settings: ClientSettings, options: Options) -> Definition:
    name = definition.name
    if definition.inactive:
        return definition
    if definition.kind != "agent":
        if settings.merged("skillOverrides").get(name) == "off":
            return definition._replace(inactive="skillOverrides in the settings switches it off")
        if "--disable-slash-commands" in options.switches:
            return definition._replace(inactive=NO_SLASH_COMMANDS)
        return definition
    if name == (options.agent or settings.value("agent")):
        return definition._replace(condition=f"under --agent {name}" if options.agent else definition.condition)
    return definition._replace(
        inactive=f"it runs as a Stop hook only where the session is the agent {name}; to probe it, pass "
        f'--agent "claude --agent {shlex.quote(name)}" or --hook {shlex.quote(str(definition.path))}'
    )


def as_in_session(definitions: list[Definition], settings: ClientSettings, options: Options) -> list[Definition]:
    """Definitions, given strongest first, each with the reason why the session will not run its hooks."""
    commands_last = sorted(definitions, key=lambda each: each.kind == "command")
    return [_in_session(each, settings, options) for each in _unless_shadowed(commands_last)]


def session_definitions(root: Path, settings: ClientSettings, options: Options) -> list[Definition]:
    """What the user, the project and the command line define for a session that is started at `root`."""

    def of_source(source: str, folders: list[Path]) -> list[Definition]:
        inactive = "" if source in options.sources else LEFT_OUT.format(source)
        return [each._replace(inactive=inactive) for folder in folders for each in definitions_in(folder)]

    user, project = of_source("user", [config_folder()]), of_source("project", _project_folders(root))
    added = [
        each._replace(condition=f"under --add-dir {spelt}")
        for spelt, folder in options.added_folders.items()
        for each in of_source("project", [folder / ".claude"])
    ]
    given = [
        Definition("agent", name, Path("--agents"), FrontMatter({**mapping(values), "name": name}))
        for name, values in options.agents.items()
    ]
    # The user's skill beats the project's, and the project's agent beats the user's.
    ranked = [each for each in (*user, *project, *added) if each.kind != "agent"]
    ranked += [each for each in (*given, *project, *user) if each.kind == "agent"]
    result = []
    for each in as_in_session(ranked, settings, options):
        needs_trust = each.kind == "agent" and not each.inactive and each.own_folder not in (None, config_folder())
        result.append(each._replace(inactive=_UNTRUSTED) if needs_trust and not FolderTrust(root).is_trusted else each)
    return result
