"""Whatever runs in a workspace, the user's checkout and their environment stay byte for byte as they were."""

import contextlib
import os
import random
import shutil
import stat
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from ralph_check.evidence.commands.trial_place import trial_place
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.sandbox import landlock
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.tree.mirror import relocated
from ralph_check.tree.saved import ABSENT
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import WorkspaceKind
from tests.support import outside
from tests.support.commands import commit_all, git, run, write

SEEDS = int(os.environ.get("RALPH_TEST_WORKSPACE_RUNS", "3"))
PIP = "install -q --no-index --disable-pip-version-check --force-reinstall $HOME/../tool-2-py3-none-any.whl"
COMMANDS = [
    f"pip {PIP}",
    f"python -m pip {PIP}",
    f".venv/bin/pip {PIP}",
    f". .venv/bin/activate && pip {PIP}",
    f"linked-venv/bin/python -m pip {PIP}",
    ".venv/bin/pip uninstall -qy tool",
    "pip uninstall -qy tool",
    "rm -rf .venv && python -m venv --without-pip .venv",
    "echo patched >> node_modules/left-pad/index.js",
    "echo patched >> node_modules/own/code.txt",
    "rm -rf node_modules/* node_modules/.bin",
    "node_modules/.bin/build",
    'echo built > "$CARGO_TARGET_DIR/program"',
    '. ./.env && echo row >> "$DATABASE"',
    'echo log >> "$PROJECT_DATA/rows.csv"',
    "head -c 100000 /dev/urandom > large.bin",
    "echo generated > ../web/client.txt",
    "chmod -R a-w data; mv src moved",
    "rm -rf ../* ../.gitignore",
    "git add -A && git commit -qm trial && git tag -f v1 && git gc -q --prune=now",
    "git stash clear; git branch -D other; git config core.hooksPath nowhere",
    "git reset -q --hard HEAD~1; git clean -fdxq",
    "git -C ../library commit -q --allow-empty -m inner",
    "rm -rf ../.git",
]
# Only the kernel can stop what spells the user's own path out.
BY_PATH = [
    "rm -rf {project}/app/data",
    "echo x > {project}/new.txt",
    "git -C {project} stash clear",
    "rm -r {active}/lib",
]


def wheel(version):
    info = f"tool-{version}.dist-info"
    files = {
        "tool.py": f"VERSION = {version}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tool\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path := Path.home().parent / f"tool-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def environment(folder, project):
    """One with pip, a package, and the project installed editable. pip itself is borrowed, which takes no time."""
    import pip

    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    write(packages / "app.pth", f"{project}/app/src\n{Path(pip.__file__).parents[1]}\n")
    write(folder / "bin/pip", f"#!{folder}/bin/python\nfrom pip._internal.cli.main import main\nexit(main())\n", 0o755)
    with zipfile.ZipFile(wheel(1)) as archive:
        archive.extractall(packages)
    write(packages / "tool-1.dist-info/RECORD", "tool.py,,\ntool-1.dist-info/METADATA,,\n")
    return folder


@pytest.fixture
def users_folders(project, monkeypatch):
    """A package of a monorepo, with all kinds of things installed in it and beside it."""
    beside, app = project.parent, project / "app"
    write(".gitignore", ".venv/\nlinked-venv\nnode_modules/\ndata/\n.env\n__pycache__/\n")
    write("web/client.txt", "client")
    write(app / "src/code.py", "VERSION = 1\n")
    commit_all()
    library = write(beside / "library/code.txt", "").parent
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
        git("-C", library, *arguments)
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "library")
    write(app / "large.bin", bytes(17_000_000))
    commit_all()
    git("tag", "v1")
    git("branch", "other")
    write("web/client.txt", "stashed")
    git("stash", "-q")
    write(app / "data/rows.csv", "rows\n")
    write(app / ".env", f"DATABASE={app}/data/rows.csv\n")
    os.link(write(beside / "store/index.js", "pad"), write(app / "node_modules/left-pad/x", "").with_name("index.js"))
    write(app / "node_modules/.bin/build", f"#!/bin/sh\necho built > {app}/data/built\n", 0o755)
    (app / "node_modules/own").symlink_to(app / "src")
    environment(app / ".venv", project)
    (app / "linked-venv").symlink_to(environment(beside / "linked", project))
    active, target = environment(beside / "active", project), write(beside / "target/program", "today's").parent
    wheel(2)
    for name, value in (("VIRTUAL_ENV", active), ("CARGO_TARGET_DIR", target), ("PROJECT_DATA", app / "data")):
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", f"{active}/bin:{os.environ['PATH']}")
    monkeypatch.chdir(app)
    return [project, active, target, beside / "linked", beside / "store"]


def contents(folders):
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*") if ".ralph-check" not in path.parts):
        mode = path.lstat().st_mode
        found[path] = (mode, os.readlink(path) if path.is_symlink() else stat.S_ISREG(mode) and path.read_bytes())
    return found


@contextlib.contextmanager
def workspace_of(kind, versions=None):
    root = Path.cwd()
    trees_of(root).save()
    with trial_place(
        Workspace.of_checkout(root), kind, Path.home() / "trials", trees_of(root), versions or {}, ()
    ) as place:
        yield place


def execute(workspace, command):
    words = [*workspace.wrapper, *shell(command)]
    return run_process(words, workspace.root, 120, env=workspace.env, merge_output=True)


@pytest.fixture(params=["overlay", "guarded_copy", "plain_copy"])
def way(request):
    request.getfixturevalue("without_namespaces" if request.param == "plain_copy" else "with_namespaces")
    return request.param


def has_landlock():
    return not outside.IMITATES_MACOS and sys.platform == "linux" and landlock.version() >= 2


def kind_of(way):
    return WorkspaceKind.OVERLAY if way == "overlay" else WorkspaceKind.COPY


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_commands_change_nothing_of_the_users(project, users_folders, way, seed):
    is_guarded = way != "plain_copy" or has_landlock()
    by_path = [each.format(project=project, active=users_folders[1]) for each in BY_PATH if is_guarded]
    commands = [*COMMANDS, *by_path]
    random.Random(seed).shuffle(commands)
    trees_of(Path.cwd()).save()
    before, succeeded = contents(users_folders), 0
    for start in range(0, len(commands), 5):
        with workspace_of(kind_of(way)) as workspace:
            # Nothing is left of the trial before.
            assert (
                execute(workspace, "python -c 'import tool; exit(tool.VERSION - 1)' && cat data/rows.csv").stdout
                == "rows\n"
            )
            for command in commands[start : start + 5]:
                succeeded += workspace.root.exists() and execute(workspace, command).exit_code == 0
                after = contents(users_folders)
                assert [path for path in {*before, *after} if before.get(path) != after.get(path)] == [], command
    assert succeeded > len(COMMANDS) / 2


@pytest.mark.slow
def test_without_namespaces_a_trial_cannot_write_to_the_checkout_and_can_elsewhere(without_namespaces, monkeypatch):
    if not has_landlock():
        pytest.skip("this system has no Landlock")
    mine = write(Path.home() / "app/mine.txt", "mine")
    monkeypatch.chdir(mine.parent)
    monkeypatch.setenv("TMPDIR", str(Path.home()))
    with workspace_of(WorkspaceKind.COPY) as workspace:
        for command in ("echo > ~/app/mine.txt", "rm ~/app/mine.txt", "mv ~/app ~/moved", "touch ~/app/new"):
            assert "Permission denied" in execute(workspace, command).stdout, command
        allowed = "mkdir a; mv mine.txt a; mkdir -p ~/.cache/tool; echo > $(mktemp); echo > /dev/null; yes | head -1"
        assert execute(workspace, allowed).stdout == "y\n"
    assert mine.read_text() == "mine"
    assert not (Path.home() / ".npm").exists()


def test_removing_files_removes_the_folders_that_are_left_empty_and_follows_no_link():
    removed = ["a/one.py", "a/b/two.py", "a/b/c/three.py", "a-b/four.py", "kept/b/five.py", "link/six.py"]
    for path in (*removed[:-1], "a/b/__pycache__/two.pyc", "kept/seven.py", "../elsewhere/six.py"):
        write(path, "")
    os.symlink("../elsewhere", "link")
    trees_of(Path.cwd()).write(dict.fromkeys(removed, ABSENT), Path.cwd())
    assert sorted(set(os.listdir()) - {".git"}) == ["kept", "link"]
    assert (os.listdir("kept"), os.listdir("link")) == (["seven.py"], ["six.py"])


@pytest.mark.slow
def test_it_is_complete_and_its_tools_work_on_its_own_code(users_folders, way):
    write("src/code.py", "VERSION = 2\n")
    trees = trees_of(Path.cwd())
    versions = {"src/code.py": trees.versions(trees.save())["src/code.py"]}
    write("src/code.py", "VERSION = 3\n")
    write("src/later/code.py", "")
    shown = (
        "import runpy, sys; print([runpy.run_path(p + '/code.py')['VERSION'] for p in sys.path if p.endswith('src')])"
    )
    with workspace_of(kind_of(way), versions | {"src/later/code.py": ABSENT}) as workspace:
        for command, output in {
            "wc -c < large.bin; cat data/rows.csv ../web/client.txt": "17000000\nrows\nclient",
            "git describe --tags --abbrev=0; git status --porcelain": "v1\n",
            "ls ../library; ls src": "code.txt\ncode.py\n",
            f'python -c "{shown}"; .venv/bin/python -c "{shown}"': "[2]\n[2]\n",
            f"pip {PIP} >/dev/null 2>&1; python -c 'import tool; print(tool.VERSION)'": "2\n",
            "id -u": f"{os.getuid()}\n",
        }.items():
            assert execute(workspace, command).stdout.lstrip() == output


def test_a_file_that_is_put_back_is_newer_than_what_was_built_from_another_version(way):
    write("code.txt", "earlier")
    trees = trees_of(Path.cwd())
    earlier = trees.versions(trees.save())
    write("code.txt", "later")
    write("Makefile", "$(CARGO_TARGET_DIR)/program: code.txt\n\t@mkdir -p $(@D); cp code.txt $@\n")
    os.environ["CARGO_TARGET_DIR"] = str(write("../target/program", "later").parent)
    outside.program("make")
    for versions, built in ((earlier, "earlier"), ({}, "later"), (earlier, "earlier")):
        with workspace_of(kind_of(way), versions) as workspace:
            assert execute(workspace, "make -s 2>/dev/null; cat $CARGO_TARGET_DIR/program").stdout == built


def test_a_tool_that_works_through_a_daemon_gets_no_overlay(with_namespaces):
    source = Workspace.of_checkout(Path.cwd())
    assert source.suits_an_overlay(["make test"])
    write("Makefile", "test:\n\tdocker compose run tests\n")
    assert not source.suits_an_overlay(["make test"])


def test_on_macos_the_users_folders_are_denied_through_sandbox_exec(project, monkeypatch):
    stub = write("../bin/sandbox-exec", '#!/bin/sh\nprintf %s "$2" > "$HOME/profile"; shift 2; exec "$@"\n', 0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}:{os.environ['PATH']}")
    with workspace_of(WorkspaceKind.COPY) as workspace:
        assert execute(workspace, "echo ran").stdout == "ran\n"
    assert f'(deny file-write* (subpath "{project}"))' in (Path.home() / "profile").read_text()


def test_a_project_that_the_disk_cannot_hold_twice_is_refused_before_it_is_copied(monkeypatch):
    write("data/rows.csv", bytes(3_000_000))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 1_000_000))
    with pytest.raises(RalphError, match="list the largest entry, data, in worktree_links"):
        Workspace.of_checkout(Path.cwd()).copy_files(Path.home() / "copies/project")
    assert not list(Path.home().rglob("rows.csv"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#!/a/app/.venv/bin/python", "#!/copy/.venv/bin/python"),
        ("sqlite:////a/app/db -I/a/app '/a/app'", "sqlite:////copy/db -I/copy '/copy'"),
        ("/a/app/../bin", "/a/app/../bin"),
        ("/a/app-2/x /a/apple /a/app.old /b/a/app", "/a/app-2/x /a/apple /a/app.old /b/a/app"),
    ],
)
def test_only_paths_into_the_original_are_moved(text, expected):
    assert relocated(text, {Path("/a/app"): Path("/copy")}) == expected


def test_an_ordinary_user_keeps_their_own_ids_and_is_kept_from_their_checkout(with_namespaces):
    if os.getuid():
        pytest.skip("every other test here is of an ordinary user")
    # In a namespace of users in which we are not root, we have no more rights than anybody.
    as_a_user = ("unshare", "--map-user=1000", "--map-group=1000", "--")
    code = """
import subprocess
from pathlib import Path
from ralph_check.tree.workspace import Workspace
source, home = Workspace.of_checkout(Path.cwd()), Path.home()
source.copy_files(home / "copies/project")
with source.overlay(home / "layers") as overlay:
    for place in (overlay, source.copy_at(home / "copies/project", {})):
        subprocess.run([*place.wrapper, "sh", "-c", f"id -u; touch {source.root}/written"], cwd=place.root)
"""
    assert run(*as_a_user, sys.executable, "-c", code).stdout == "1000\n1000\n"
    assert not os.path.exists("written")
