"""Run by `tox -e wheel`: the installed wheel holds every source and data file, and no stray top-level name."""

from importlib.metadata import files
from pathlib import Path

checkout = Path(__file__).resolve().parents[1]
installed = {str(path) for path in files("ralph-check") if "__pycache__" not in path.parts}
expected = {
    f"{prefix}{path.relative_to(checkout)}"
    for folder, prefix in (("ralph_check", ""), ("fixtures", "ralph_check/"), ("hook_samples", "ralph_check/"))
    for path in (checkout / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}
packaged = {path for path in installed if not path.startswith("..") and ".dist-info/" not in path}
assert packaged == expected, sorted(packaged ^ expected)
print(f"the wheel holds all {len(expected)} files")
