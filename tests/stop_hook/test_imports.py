"""The hook runs under `python -I -S`, where nothing is installed, and on every stop."""

import ast
import sys

from tests.support import outside
from tests.support.commands import payload, run, write, write_state


def source_of(module):
    path = outside.REPOSITORY.joinpath(*module.split("."))
    return next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.exists()), None)


def imported_by(node):
    """Every module that some code may import when it runs, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.module
        yield from (name for alias in node.names if source_of(name := f"{node.module}.{alias.name}"))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


def test_all_that_the_hook_can_import_before_it_judges_is_ours_or_the_standard_librarys():
    reached, waiting = set(), ["ralph_check.stop_hook.launch"]
    while waiting:
        module = waiting.pop()
        if module not in reached | {"ralph_check.loop.judgement.run_judge"} and module.startswith("ralph_check"):
            waiting += [*imported_by(ast.parse(source_of(module).read_text())), module.rpartition(".")[0] or module]
        reached.add(module)
    assert {"ralph_check.plans.dpm.reader", "sqlite3", "tomllib"} <= reached
    assert {module.partition(".")[0] for module in reached} - sys.stdlib_module_names == {"ralph_check"}


def test_a_plain_turn_loads_nothing_slow_even_with_verify_set(hooked):
    write("ralph-check.toml", "verify = 'false'")
    write_state()
    done = run("sh", "-c", hooked.replace(" -I ", " -X importtime -I "), stdin=payload())
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ralph_check.state.file" in loaded
    assert not loaded & {"typing", "dataclasses", "pathlib", "sqlite3", "subprocess", "tomllib"}
