"""`ralph-check-hook`: leave at once unless a state file is in sight.

This runs on every stop of every session, and as a plain script it is compiled each time, so it is kept short.
"""

import os
import sys

STATE_FILES = (".claude/ralph-loop.local.md", ".ralph-loop/state.json")


def state_files(cwd: str) -> list[tuple[str, bool]]:
    """Each state file in sight, the likeliest first, and whether a loop there with no owner may be claimed."""
    project = os.environ.get("CLAUDE_PROJECT_DIR", "")
    roots, between, main_checkouts = [], [], []
    for folder in (cwd, project) if project else (cwd,):
        passed = [folder]
        while not os.path.exists(f"{folder}/.git") and folder != (folder := os.path.dirname(folder)):
            passed.append(folder)
        if os.path.isfile(f"{folder}/.git"):
            with open(f"{folder}/.git", errors="replace") as link:
                main_checkouts.append(link.read(4096).removeprefix("gitdir: ").partition("/.git/worktrees/")[0])
            roots.append(folder)
        elif project and not os.path.exists(f"{folder}/.git"):
            passed = [each for each in passed if each.startswith(project)]
        between += passed
    folders = dict.fromkeys(main_checkouts, False) | dict.fromkeys([*roots, project or cwd, *between], True)
    ordered = dict.fromkeys([*roots, project or cwd, *between, *main_checkouts])
    return [
        (path, folders[each]) for each in ordered for name in STATE_FILES if os.path.isfile(path := f"{each}/{name}")
    ]


def main() -> None:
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
        from ralph_check.stop_hook.stop import respond

        sys.stdout.write(respond(sys.stdin.buffer.read(), found))
    sys.stdout.flush()
    # Tearing the interpreter down would cost a tenth of the hook's time.
    os._exit(0)


if __name__ == "__main__":
    # Last on the path, so that the standard library always wins.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    main()
