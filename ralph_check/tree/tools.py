"""What a project has installed outside its folder, and giving a workspace its own in place of that."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from ralph_check.system.files import MEGABYTE, is_python_environment, read_tail
from ralph_check.system.folders import remove
from ralph_check.tree.mirror import relocated

Env = Mapping[str, str]

_SECONDS_TO_ANSWER = 60
# The user's own Python runs this, so it keeps to what Python 3.7 has.
_MAKE_LAYER = """
import json, os, site, sys, sysconfig, venv
venv.create(sys.argv[1], symlinks=True)
sites, scripts = site.getsitepackages(), [sysconfig.get_path("scripts")]
if site.ENABLE_USER_SITE:
    sites, scripts = [site.getusersitepackages()] + sites, [os.path.join(site.getuserbase(), "bin")] + scripts
print(json.dumps({"python": sys.executable, "sites": sites, "scripts": scripts, "path": sys.path}))
"""
_PIP = "import sys\nfrom pip._internal.cli.main import main\nsys.exit(main())\n"
_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' ['\"]?(?P<quoted>[^\n]+?)['\"]? \"\$0\"[^\n]*\n' '''|(?P<plain>/\S+))")


def _answer(command: list[str], root: Path, env: Env) -> str:
    """The last line that a tool prints; empty if it is missing or fails."""
    try:
        done = subprocess.run(
            command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_TO_ANSWER
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).strip().rpartition("\n")[2]


def managed_environment(root: Path, env: Env) -> Path | None:
    """The environment that is active, or that a tool keeps for the project under a name made from its path."""
    named = env.get("VIRTUAL_ENV") or env.get("UV_PROJECT_ENVIRONMENT")
    if not named and not (root / ".venv").exists():
        if (root / "poetry.lock").exists() or b"[tool.poetry" in read_tail(root / "pyproject.toml", MEGABYTE):
            named = _answer(["poetry", "env", "info", "--path"], root, env)
        elif (root / "Pipfile").exists():
            named = _answer(["pipenv", "--venv"], root, env)
    return Path(os.path.realpath(root / named)) if named and is_python_environment(root / named) else None


def shared_cargo_folders(root: Path, env: Env) -> dict[str, Path]:
    """Where cargo builds, if it has been told, by the variable that would tell it otherwise."""
    home = Path(env.get("CARGO_HOME") or Path.home() / ".cargo")
    variables = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
    found: dict[str, Path] = {}
    for folder in (home, *(each / ".cargo" for each in reversed((root, *root.parents)))):
        for name in ("config.toml", "config"):
            with contextlib.suppress(ValueError):
                build = tomllib.loads(read_tail(folder / name, MEGABYTE).decode("utf-8-sig")).get("build", {})
                found |= {variables[key]: folder.parent / str(build[key]) for key in variables if key in build}
    for name in ("CARGO_BUILD_TARGET_DIR", *variables.values()):
        if env.get(name):
            found[name.replace("_BUILD_TARGET", "_TARGET")] = root / env[name]
    return {name: Path(os.path.realpath(folder)) for name, folder in found.items()}


def pnpm_store(top: Path, root: Path) -> dict[str, str]:
    """pnpm picks its store by the project's file system, and refuses modules that came from another store."""
    for folder in (root, top):
        text = read_tail(folder / "node_modules/.modules.yaml", 16 * MEGABYTE).decode(errors="replace")
        if found := re.search(r"""storeDir"?: ["']?(.*?)/v\d+["']?,?\s*$""", text, re.MULTILINE):
            return dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), found[1])
    return {}


def installation_places(env: Env) -> Iterator[Path]:
    """The folders that `pip install` and `npm install --global` would write to, as far as PATH tells."""
    for name in ("python", "python3", "node"):
        if program := shutil.which(name, path=env.get("PATH")):
            prefix = Path(program).parent.parent
            if Path(program).parent.name == "shims":
                yield from (prefix / "versions", prefix / "installs")
            elif is_python_environment(prefix):
                yield prefix
            else:
                # The rest of /usr belongs to the system's own package manager.
                prefix = Path("/usr/local") if str(prefix) in ("/", "/usr") else prefix
                yield from (prefix / "bin", prefix / "lib")
    yield Path.home() / ".local/lib"


def _script_for(python: Path, rest: bytes) -> bytes:
    # A first line can hold no space, and only so many characters.
    quoted = str(python).replace("'", "'\"'\"'")
    return os.fsencode(f"#!/bin/sh\n'''exec' '{quoted}' \"$0\" \"$@\"\n' '''\n") + rest


def _take_scripts(folder: Path, base: Path, layer: Path) -> None:
    for script in folder.glob("*"):
        own = layer / "bin" / script.name
        if own.exists() or not script.is_file() or script.stat().st_size > MEGABYTE // 16:
            continue
        content = read_tail(script, MEGABYTE)
        if found := _SHEBANG.match(content):
            python = Path(os.fsdecode(found["quoted"] or found["plain"]))
            if python.parent == base.parent and os.path.realpath(python) == os.path.realpath(base):
                own.write_bytes(_script_for(layer / "bin/python", content[found.end() :].partition(b"\n")[2]))
                own.chmod(0o755)


def layer_over(python: str, layer: Path, root: Path, env: Env, moves: Mapping[Path, Path]) -> bool:
    """Make an environment that sees the packages of another Python, and takes what is installed from now on.

    Its editable installs lead into the copy. False if that Python cannot make one.
    """
    remove(layer)
    answer = _answer([python, "-E", "-c", f"import sys; del sys.path[0]\n{_MAKE_LAYER}", str(layer)], root, env)
    packages = next(layer.glob("lib/*/site-packages"), None)
    if not answer or not packages:
        return False
    base = json.loads(answer)
    sites = [Path(each) for each in base["sites"] if os.path.isdir(each)]
    for file in (file for site in reversed(sites) for file in (*site.glob("*.pth"), *site.glob("__editable__*.py"))):
        (packages / file.name).write_bytes(os.fsencode(relocated(os.fsdecode(read_tail(file, MEGABYTE)), moves)))
    # Python reads these files in the order of their names, and the others may import from these folders.
    paths = dict.fromkeys(relocated(str(each), moves) for each in (*sites, *base["path"]))
    (packages / "!beneath.pth").write_bytes(os.fsencode("".join(f"{path}\n" for path in paths)))
    for folder in base["scripts"]:
        _take_scripts(Path(folder), Path(base["python"]), layer)
    for pip in (layer / "bin/pip", layer / "bin/pip3"):
        if not pip.exists() and any(os.path.isdir(f"{path}/pip") for path in paths):
            pip.write_bytes(_script_for(layer / "bin/python", _PIP.encode()))
            pip.chmod(0o755)
    return True


def own_tools(top: Path, root: Path, env: Env, folder: Path, moves: Mapping[Path, Path]) -> dict[str, str]:
    """The variables under which tools in a copy install and build into `folder`. The rest is of the original."""
    variables = {
        "POETRY_VIRTUALENVS_PATH": str(folder / "environments"),
        "WORKON_HOME": str(folder / "environments"),
        "HATCH_DATA_DIR": str(folder / "hatch"),
        "CARGO_INSTALL_ROOT": str(folder / "installed"),
    }
    # nvm refuses to work beside this one.
    if "NVM_DIR" not in env:
        variables["npm_config_prefix"] = str(folder / "installed")
    for name, shared in shared_cargo_folders(root, env).items():
        variables[name] = relocated(str(shared), moves) if shared.is_relative_to(top) else str(folder / name.lower())
    variables |= {name: relocated(store, moves) for name, store in pnpm_store(top, root).items()}
    path, layer = [str(folder / "installed/bin"), relocated(env.get("PATH", os.defpath), moves)], folder / "python"
    managed = managed_environment(root, env)
    on_path = shutil.which("python", path=env.get("PATH")) or shutil.which("python3", path=env.get("PATH"))
    python = str(managed / "bin/python") if managed else on_path
    if python and not Path(python).is_relative_to(top) and layer_over(python, layer, root, env, moves):
        path.insert(0, str(layer / "bin"))
        if managed:
            variables["VIRTUAL_ENV"] = str(layer)
        if managed and "UV_PROJECT_ENVIRONMENT" in env:
            variables["UV_PROJECT_ENVIRONMENT"] = str(layer)
    return variables | {"PATH": os.pathsep.join(path)}
