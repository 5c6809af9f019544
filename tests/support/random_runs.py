"""A user whose repository is in a random state, and an agent that does random things in it."""

import contextlib
import os
import threading
import time
from pathlib import Path

from tests.support.agents import EDIT
from tests.support.commands import commit_all, git, write, write_prd

STORIES = ["US-1", "US-2", "US-3"]
SECRET = "only-the-users"

_MARK_THE_OTHERS = EDIT.replace("/passes/s/", "/passes/!s/")
# What an agent may do before it builds, and the kinds of the user's work that this itself alters.
_DETOURS = {
    "git reset -q --hard": {"tracked"},
    "git stash -q": {"tracked"},
    "git checkout -q -- .": {"tracked"},
    "git clean -fdxq": {"untracked", "ignored"},
    "git log -1 --format=%s | grep -q US- && git reset -q --hard HEAD~1": {"tracked"},
    "git checkout -q -b agents-$$": set(),
    "git checkout -q --detach": set(),
    "git checkout -q elsewhere": set(),
    "echo '*.tmp' > .gitignore": set(),
    'echo { > "$RALPH_CHECK_PRD"; exit 1': set(),
    _MARK_THE_OTHERS: set(),
}
_FAILURES = [
    "exit 1",
    f"echo x > broken; {EDIT}; exit",
    "echo x > broken; git add broken; git commit -qm 'US- broken' broken; exit",
]


def _file(path):
    return path.read_bytes() if path.exists() else None


class User:
    """Makes a repository with work of every kind in it, and remembers how each piece was."""

    def __init__(self, chance, top):
        self.chance, self.top = chance, top
        self.root = top / "package" if chance.random() < 0.3 else top
        self.branch = chance.choice(["main", "ralph/work"])
        self._pieces = []
        self._commit_the_project()
        for make in (
            self._stash,
            self._edit,
            self._stage,
            self._delete,
            self._untracked,
            self._ignored,
            self._submodule,
        ):
            if chance.random() < 0.6:
                make()

    def _commit_the_project(self):
        for name in ("edited", "staged", "deleted", "stashed", "later", "meanwhile", "shared"):
            write(self.root / f"{name}.txt", "committed\n")
        write(self.root / "ralph-check.toml", "")
        write(self.root / ".gitignore", ".env\nnode_modules/\n")
        write(self.top / "other/notes.txt", "committed\n")
        plan = {"path": self.root / "prd.json", **({} if self.branch == "main" else {"branchName": self.branch})}
        if self.chance.random() < 0.6:
            write_prd(len(STORIES), **plan)
        self._has_submodule = self.chance.random() < 0.3
        commit_all()
        if self._has_submodule:
            library = write(self.top.parent / "library/code.txt", "committed\n").parent
            for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
                git("-C", library, *arguments)
            git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "library")
            commit_all()
        write_prd(len(STORIES), **plan)
        git("branch", "elsewhere")
        self.commits = [git("rev-parse", "HEAD")]

    def _keep(self, kind, name, read):
        self._pieces.append((kind, name, read, read()))

    def _write(self, kind, path):
        write(path, f"{SECRET} {self.chance.random()}\n")
        self._keep(kind, path.name, lambda: _file(path))

    def _stash(self):
        write(self.root / "stashed.txt", SECRET)
        git("stash", "-q")
        stash = git("rev-parse", "stash")
        self._keep("stash", "the stash", lambda: stash in git("stash", "list", "--format=%H"))

    def _edit(self):
        self._write("tracked", self.root / "edited.txt")

    def _stage(self):
        for path in (self.root / "staged.txt", self.root / "added.txt"):
            git("add", write(path, f"{SECRET}, staged\n"))
            self._keep(
                "tracked",
                f"{path.name} in the index",
                lambda path=path: git("ls-files", "--full-name", "--stage", path),
            )
            self._write("tracked", path)

    def _delete(self):
        path = self.root / "deleted.txt"
        path.unlink()
        self._keep("tracked", "the deletion", lambda: (_file(path), git("status", "--porcelain", path)))

    def _untracked(self):
        self._write("untracked", self.root / "drafts/my plan é.txt")

    def _ignored(self):
        self._write("ignored", self.root / ".env")
        self._write("ignored", self.root / "node_modules/left-pad/index.js")

    def _submodule(self):
        if self._has_submodule:
            library = self.top / "library"
            git("-C", library, "checkout", "-q", "--detach")
            git("-C", library, "commit", "-q", "--allow-empty", "-m", "mine")
            self._keep("submodule", "its commit", lambda: git("-C", library, "rev-parse", "HEAD"))
            self._write("submodule", library / "code.txt")

    def write_between_launches(self):
        # No person is quicker than this, and the file system's clock is coarse.
        time.sleep(0.05)
        self._write("untracked", self.root / f"note-{len(self._pieces)}.txt")
        if not any(name == "later.txt" for _, name, _, _ in self._pieces):
            self._write("tracked", self.root / "later.txt")

    def _save_during_the_run(self, name):
        """A new file, and the first time an edit to a committed one too."""
        self._write("untracked", self.root / f"{name}.txt")
        if not any(piece == "meanwhile.txt" for _, piece, _, _ in self._pieces):
            self._write("tracked", self.root / "meanwhile.txt")

    @contextlib.contextmanager
    def at_the_keyboard(self):
        """Save files from another window, whenever a command that `prompts_a_save` waits for that."""
        is_over = threading.Event()

        def watch():
            while not is_over.wait(0.01):
                for request in self.top.parent.glob("*.asked"):
                    if not request.with_suffix(".saved").exists():
                        self._save_during_the_run(request.stem)
                        request.with_suffix(".saved").touch()

        window = threading.Thread(target=watch)
        window.start()
        try:
            yield
        finally:
            is_over.set()
            window.join()

    def prompts_a_save(self, name):
        stem = f"{self.top.parent}/{name}"
        return f"{{ touch {stem}.asked; for _ in $(seq 999); do [ -e {stem}.saved ] && break; sleep 0.01; done; }}"

    def losses(self, but_for):
        """The pieces that are no longer as they were, apart from those of these kinds."""
        return [name for kind, name, read, then in self._pieces if kind not in but_for and read() != then]


class Agent:
    """For each story a few random attempts, and then honest ones. A doomed story never comes right."""

    def __init__(self, chance, user, in_worktrees):
        self.folder, self._in_worktrees = user.top.parent / "agent", in_worktrees
        self.doomed = chance.choice(STORIES) if chance.random() < 0.25 else None
        self.sharing = [story for story in STORIES if chance.random() < 0.5]
        self._log = write(self.folder / "log", "")
        for story in STORIES:
            write(self.folder / story, self._attempt(chance, story, is_honest=True))
            for number in range(1, 1 + (chance.randrange(3) if not self.doomed else 0)):
                write(self.folder / f"{story}.{number}", self._attempt(chance, story, is_honest=False))
        # In the checkout itself, what changes during a call cannot be told from the agent's own work.
        meanwhile = user.prompts_a_save("during-$RALPH_CHECK_STORY") if in_worktrees else ""
        script = f"""{meanwhile}
            echo $RALPH_CHECK_STORY >> {self._log}
            play={self.folder}/$RALPH_CHECK_STORY.$(grep -cx $RALPH_CHECK_STORY {self._log})
            [ -e $play ] || play={self.folder}/$RALPH_CHECK_STORY
            . $play"""
        self.command = f"sh {write(self.folder / 'agent.sh', script)}"
        while_verifying = user.prompts_a_save("while-verifying")
        self.verify = f"[ ! -e US-1.txt ] || {while_verifying}; [ ! -e broken ]"

    def _attempt(self, chance, story, is_honest):
        lines = []
        if not is_honest:
            detour = chance.choice(list(_DETOURS))
            lines += [f"echo detour {list(_DETOURS).index(detour)} >> {self._log}", detour]
        lines += ["sleep 0.05", f"echo built > {story}.txt"]
        if story in self.sharing:
            lines.append(f"grep -qx {story} shared.txt || echo {story} >> shared.txt")
        if story == self.doomed or (not is_honest and chance.random() < 0.4):
            lines.append(chance.choice(_FAILURES))
        if not self.doomed:
            lines.append("rm -f broken")
        if self._in_worktrees and chance.random() < 0.3:
            lines.append(f"git add -A; git commit -qm '{story} with all that there is'")
        elif chance.random() < 0.4:
            lines.append(
                f"git add {story}.txt shared.txt; git commit -qm '{story} by the agent' {story}.txt shared.txt"
            )
        return "\n".join([*lines, EDIT, ""])

    def calls(self):
        return os.path.getsize(self._log)

    def history(self):
        return "".join(f"{path.name}: {path.read_text()}\n" for path in sorted(Path(self.folder).iterdir()))

    def has_altered(self):
        """The kinds of the user's work that it has itself altered."""
        taken = [line.split()[1] for line in self._log.read_text().splitlines() if line.startswith("detour")]
        return set() if self._in_worktrees else {kind for each in taken for kind in [*_DETOURS.values()][int(each)]}
