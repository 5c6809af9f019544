"""Finding the lint and type checks that a project has of its own."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail, read_text
from ralph_check.test_runners.node import script_command
from ralph_check.test_runners.pytest import in_projects_environment
from ralph_check.test_runners.seam import UsualCommand

_NAMES = (
    ("lint:check", "lint"),
    ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc"),
)
_REWRITES_OR_STAYS = re.compile(r"--(fix|write|apply|watch)\b")
# A Python tool, the table that sets it up in pyproject.toml or setup.cfg, and its own files.
_PYTHON_TOOLS = (
    ("ruff check --no-fix .", rb"\[tool\.ruff", ("ruff.toml", ".ruff.toml")),
    ("flake8", rb"\[flake8\]", (".flake8",)),
    ("mypy", rb"\[(tool\.)?mypy\]", ("mypy.ini", ".mypy.ini")),
    ("pyright", rb"\[tool\.pyright\]", ("pyrightconfig.json",)),
)


def _scripts(root: Path) -> Iterator[UsualCommand]:
    scripts = {}
    with contextlib.suppress(RalphError):
        scripts = mapping(
            mapping(parse_json(read_text(root / "package.json", MEGABYTE), "package.json")).get("scripts")
        )
    for names in _NAMES:
        usable = (name for name in names if name in scripts and not _REWRITES_OR_STAYS.search(str(scripts[name])))
        if name := next(usable, None):
            yield UsualCommand(script_command(root, name), "package.json")


def _python_tools(root: Path) -> Iterator[UsualCommand]:
    for command, table, own_files in _PYTHON_TOOLS:
        texts = {name: read_tail(root / name, MEGABYTE) for name in (*own_files, "pyproject.toml", "setup.cfg")}
        origin = next(
            (name for name, text in texts.items() if text and (name in own_files or re.search(table, text))), ""
        )
        if not origin:
            continue
        # Unless its settings name some files, mypy has to be given them.
        needs_files = command == "mypy" and not re.search(rb"(?s)mypy\]((?!\n\[).)*\nfiles\s*=", texts[origin])
        files = " src" if (root / "src").is_dir() else " ."
        yield UsualCommand(in_projects_environment(root, command + files if needs_files else command), origin)


def _make_targets(root: Path) -> Iterator[UsualCommand]:
    makefile = read_tail(root / "Makefile", MEGABYTE).decode(errors="replace")
    for name in ("lint", "typecheck", "type-check"):
        found = re.search(rf"(?m)^{name}\s*:.*(\n\t.*)*", makefile)
        if found and not _REWRITES_OR_STAYS.search(found[0]):
            yield UsualCommand(f"make {name}", "Makefile")


def find_lint_commands(root: Path) -> list[UsualCommand]:
    """Those that only look. A Makefile is the last resort, since its targets usually call the others."""
    found = [*_scripts(root), *_python_tools(root)] or list(_make_targets(root))
    if not found and (root / "go.mod").is_file():
        found.append(UsualCommand("go vet ./...", "go.mod"))
    if (root / "Cargo.toml").is_file() and any((root / name).is_file() for name in ("clippy.toml", ".clippy.toml")):
        found.append(UsualCommand("cargo clippy", "Cargo.toml"))
    return found
