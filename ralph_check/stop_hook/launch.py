"""`ralph-check-hook`: leave at once unless a state file is in sight.

This runs on every stop of every session, and as a plain script it is compiled each time, so it is kept short.
"""

import os
import sys

STATE_FILES = (".claude/ralph-loop.local.md", ".ralph-loop/state.json")
UNFINISHED_TURN = ".ralph-check/runs/unfinished-turn"


def _upwards(folder: str) -> list[str]:
    """A folder and its parents, up to the top of its repository or else of the file system."""
    folders = [folder]
    while not os.path.exists(f"{folders[-1]}/.git") and os.path.dirname(folders[-1]) != folders[-1]:
        folders.append(os.path.dirname(folders[-1]))
    return folders


def state_files(cwd: str) -> list[tuple[str, bool]]:
    """Each state file in sight, the likeliest first, and whether a loop there with no owner may be claimed."""
    project = os.environ.get("CLAUDE_PROJECT_DIR", "")
    worktrees, near, far = [], [project or cwd], []
    for folders in map(_upwards, (cwd, project or cwd)):
        dot_git = f"{folders[-1]}/.git"
        if os.path.isfile(dot_git):
            worktrees.append(folders[-1])
            with open(dot_git, errors="replace") as link:
                far.append(link.read(4096).removeprefix("gitdir: ").partition("/.git/worktrees/")[0])
        # With no repository to bound it, a folder above the project may well be another project.
        bounded = os.path.exists(dot_git)
        near += [folder for folder in folders if bounded or folder.startswith(project)]
        far += folders
    names = (*STATE_FILES, UNFINISHED_TURN)
    paths = [(f"{folder}/{name}", folder in near) for folder in dict.fromkeys(worktrees + near + far) for name in names]
    return [(path, may_claim) for path, may_claim in paths if os.path.isfile(path)]


def _was_cleaned(project: str) -> bool:
    """Whether the run records are gone from a project, and their second names in git's folder are not."""
    return os.path.isdir(f"{project}/.git/ralph-check") and not os.path.isdir(f"{project}/.ralph-check/runs")


def main() -> None:
    """Answer the payload on stdin. It always exits 0, since any other code could be read as a block or a crash."""
    # The shared registration empties PYTHONPATH, so that no project file can shadow a module. Children get it back.
    if search_path := os.environ.pop("RALPH_CHECK_PYTHONPATH", ""):
        os.environ["PYTHONPATH"] = search_path
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = os.environ.get("CLAUDE_PROJECT_DIR", "/")
    if sys.argv[1:] or os.isatty(0):
        print("ralph-check-hook reads a Stop payload on stdin. Register it with: ralph-check install")
    elif found := state_files(cwd):
        import gc

        # What a stop allocates is mostly modules, which live until our exit, so collecting would only cost time.
        gc.disable()
        from ralph_check.stop_hook.stop import respond

        sys.stdout.write(respond(sys.stdin.buffer.read(), found))
    elif _was_cleaned(project := os.environ.get("CLAUDE_PROJECT_DIR") or cwd):
        from ralph_check.stop_hook.stop import respond_after_clean

        sys.stdout.write(respond_after_clean(sys.stdin.buffer.read(), project))
    sys.stdout.flush()
    # Tearing the interpreter down would cost a tenth of the hook's time.
    os._exit(0)


if __name__ == "__main__":
    # Last on the path, so that the standard library always wins.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    main()
