"""Reading dialects from their TOML files: the bundled ones, and the user's."""

from pathlib import Path, PurePosixPath

from ralph_check.state.dialect import MARKDOWN, USUAL_KEYS, Dialect
from ralph_check.system.documents import Table, read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project, data_files


def read_dialect(path: Path) -> Dialect:
    """The dialect in one file, which is named for it. Raises RalphError if the file is not a valid one."""
    table = Table(read_toml(path), str(path), ("file", "format", "signal", "phrase", "feeds_prompt", "keys", "extra"))
    file = table.required("file", str)
    parts = PurePosixPath(file).parts
    if not parts or parts[0] in ("/", ".git") or ".." in parts or "\0" in file:
        raise RalphError(f"{path}: file is {file!r}", "give a path inside the project, relative to its root")
    is_json = table.choice("format", ("front-matter", "json")) == "json"
    named = table.table("keys", USUAL_KEYS)
    for role in ("iteration", "max_iterations"):
        named.required(role, str)
    keys = {role: named.required(role, str) for role in USUAL_KEYS if role in named}
    extra = table.optional("extra", dict) or {}
    if not all(isinstance(value, str | int) for value in extra.values()):
        raise RalphError(f"{path}: [extra] holds a value of another type", "use strings, whole numbers and booleans")
    feeds_prompt = table.get("feeds_prompt", "prompt" in keys or not is_json)
    return Dialect(
        path.stem,
        file=file,
        is_json=is_json,
        keys=keys,
        signal=table.get("signal", ""),
        extra=extra,
        fixed_phrase=table.get("phrase", ""),
        feeds_prompt=feeds_prompt,
    )


def load_dialects(project: Project) -> list[Dialect]:
    """Every dialect, the standard one first."""
    dialects = map(read_dialect, data_files(project, "dialects", project.settings.dialects))
    return sorted(dialects, key=lambda dialect: dialect.name != MARKDOWN.name)
