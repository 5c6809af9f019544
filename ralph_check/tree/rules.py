"""What a file is, and by which rule."""

import contextlib
import functools
import os
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.files import DEPENDENCY_FOLDERS, TEMPORARY_SUFFIX, is_python_environment
from ralph_check.system.project import OWN_FOLDER, PRD_PLACES
from ralph_check.tree.globs import first_match, literal


class Kind(Enum):
    """What a file is to a run."""

    PRODUCT = auto()
    TEST = auto()
    """A test, a helper beside the tests, or what one compares with."""
    SETUP = auto()
    """It decides which tests run and how, so that even a new one bears on the earlier tests."""
    BOOKKEEPING = auto()
    """A loop writes it whether or not it works."""
    OUTPUT = auto()
    """The commands write it."""
    DEPENDENCY = auto()

    @property
    def is_work(self) -> bool:
        """Whether a change to such a file is somebody's work."""
        return self in (Kind.PRODUCT, Kind.TEST, Kind.SETUP)


class Ruling(NamedTuple):
    """A file's kind, and the pattern or the fact that decided it."""

    kind: Kind
    rule: str = ""


REPORT_RULE = "the junit setting"

# These folders are nobody's work, whether or not git is told to ignore them.
CACHE_FOLDERS = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".gradle", ".turbo", ".next", ".nyc_output"),
)
# These names mean the same only where git ignores them.
_DEPENDENCIES_IF_IGNORED = ("vendor", "deps", "Pods", ".bundle", ".yarn", ".direnv", ".pixi")
_CACHES_IF_IGNORED = (".git", ".claude", ".cache", "target", "htmlcov", "coverage", OWN_FOLDER)

_OUR_OWN = (
    *(f"**/{OWN_FOLDER}/runs/**", "**/.ralph-loop/**", f"**/{os.path.basename(MARKDOWN.file)}*"),
    *(f"**/*{TEMPORARY_SUFFIX}", ".claude/*.local.*"),
)
_PLANS_DATABASE = "**/.dpm/**"
_USUAL_PROGRESS = "{progress,Progress,PROGRESS}.{txt,log}"
_OF_OTHER_LOOPS = (
    "{.ralph,.ralphy,.ralphex}/{**/*.log,progress*.md,progress*.txt,progress.json,progress/*.txt,status.json}",
    "claude-progress.txt",
)

_CODE = frozenset(
    {"py", "pyi", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "vue", "svelte", "go", "rs", "rb", "php"}
    | {"java", "kt", "kts", "scala", "swift", "cs", "fs", "c", "cc", "cpp", "cxx", "h", "hpp", "hxx", "m", "mm"}
    | {"ex", "exs", "erl", "hs", "clj", "dart", "lua", "pl", "pm", "r", "jl", "zig", "sh", "bash", "bats", "t"}
)
MAKEFILES = ("**/{Makefile,makefile,GNUmakefile,*.mk}",)
# No verify command runs these, whatever they are called.
CI_WORKFLOWS = ("**/{.github/workflows,.gitea/workflows,.forgejo/workflows,.circleci,.buildkite,.woodpecker}/*.y*ml",)
_SETUP = (
    *MAKEFILES,
    "**/{__mocks__,__fixtures__}/**",
    "**/{conftest,sitecustomize,noxfile,pytest,runtests,run_tests}.py",
    "**/{pytest,.pytest,tox}.{ini,toml}",
    "**/{vitest,vite,jest,karma,playwright,cypress,ava}.{conf,config,setup,workspace}.*",
    "**/{setupTests.*,.mocharc*,.nycrc*,.c8rc*,.eslintrc*,eslint.config.*,.eslintignore,.npmrc}",
    "**/{.coveragerc,ruff.toml,.ruff.toml,mypy.ini,.mypy.ini,.flake8,phpunit.xml*,.rspec,Rakefile,nextest.toml}",
    "**/{justfile,Justfile,.justfile,.Justfile,Taskfile.yml,Taskfile.yaml}",
)
_TESTS = (
    "**/{test,Test,tests,Tests,__tests__,spec,specs,e2e,accept,acceptance,?*[._-]tests,?*[._-]Tests}/**",
    "**/{test[_-]*,test,tests}.*",
    "**/*[._-]{test,spec,cy}.*",
    "**/{*_tests.py,*.bats,*.feature}",
    "**/*{Test,Tests}.{php,java,kt,cs,swift}",
)
_TEST_DATA = (
    "**/{__snapshots__,snapshots,golden,goldens,testdata,test[_-]data,fixtures,expected,cassettes,baselines}/**",
    "**/*.{snap,ambr,golden,expected}",
    "**/{,*[._-]}{expected,approved,golden}[._-]*",
)


_GENERATED = (
    "**/{dist,vendor,third_party,node_modules,generated,__generated__}/**",
    "**/{*.min.js,*.min.css,*.js.map,*.pb.go,*_pb2.py}",
)
_BUILD_OUTPUT = (
    "**/{dist,node_modules,htmlcov,.nyc_output,__pycache__,.pytest_cache}/**",
    "coverage/{lcov-report/**,*.html,*.json,*.info,*.xml,*.css}",
    "**/{*.js.map,*.css.map,*.tsbuildinfo,*.pyc,.coverage,.DS_Store}",
)
TOOL_FOLDERS = ("tools", "tool", "scripts", "script", "ci", "hack", ".github")
LOCK_FILES = ("**/{*.lock,*.lockb,package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,go.sum}",)


def is_generated(path: str) -> bool:
    """Whether a file's name says that a tool wrote it, or that it is another project's."""
    return bool(first_match((*_GENERATED, *LOCK_FILES), path))


def is_build_output(path: str) -> bool:
    """Whether a file's name says that building or testing the project writes it."""
    return bool(first_match(_BUILD_OUTPUT, path))


def is_code(path: str) -> bool:
    """Whether a file is in a programming language."""
    return os.path.splitext(path)[1][1:].lower() in _CODE


@functools.lru_cache(maxsize=65536)
def by_name(path: str) -> Ruling:
    """Whether a file's name alone makes it a test, or part of what runs them."""
    if rule := first_match(CI_WORKFLOWS, path):
        return Ruling(Kind.PRODUCT, rule)
    if rule := first_match(_SETUP, path):
        return Ruling(Kind.SETUP, rule)
    if rule := first_match(_TESTS, path):
        return Ruling(Kind.TEST, rule)
    if not is_code(path) and (rule := first_match(_TEST_DATA, path.lower())):
        return Ruling(Kind.TEST, rule)
    return Ruling(Kind.PRODUCT)


def kind_of_folder(folder: str, is_ignored: bool = False) -> Kind | None:
    """DEPENDENCY or OUTPUT, if all that git does not track in a folder is that."""
    name = os.path.basename(folder)
    if name in DEPENDENCY_FOLDERS or (is_ignored and name in _DEPENDENCIES_IF_IGNORED):
        return Kind.DEPENDENCY
    if name in CACHE_FOLDERS or (is_ignored and name in _CACHES_IF_IGNORED):
        return Kind.OUTPUT
    return Kind.DEPENDENCY if is_python_environment(folder) else None


def without_installed(top: Path, changed: Mapping[str, str]) -> dict[str, str]:
    """The changes in git's status, without the untracked files in folders of dependencies and in caches."""

    @functools.cache
    def is_installed(folder: str) -> bool:
        return bool(folder) and (is_installed(os.path.dirname(folder)) or bool(kind_of_folder(f"{top}/{folder}")))

    return {path: code for path, code in changed.items() if code != "??" or not is_installed(os.path.dirname(path))}


def _can_hold_notes(path: str) -> bool:
    """Whether a file may be the progress file. A test may not, or naming it so would hide it."""
    name = os.path.basename(path).lower()
    if is_code(path):
        return False
    return name.startswith("progress.") or by_name(path).kind is Kind.PRODUCT or name.endswith(".md")


def _is_our_output(path: str) -> bool:
    """Whether our own stdout or stderr goes to this file, as under nohup."""
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        return any(os.path.samestat(found, os.fstat(descriptor)) for descriptor in (1, 2))
    return False


@functools.lru_cache(maxsize=8)
def _notes(progress: str, plan: str) -> list[str]:
    folders = dict.fromkeys(os.path.dirname(path) for path in (*PRD_PLACES, plan))
    patterns = [os.path.join(literal(folder), _USUAL_PROGRESS) for folder in folders]
    # A loop tool's own folder holds no page of the project.
    patterns += [f"{literal(folder)}/progress.md" for folder in folders if folder.startswith(".")]
    if progress and _can_hold_notes(progress):
        patterns.append(literal(progress))
    return [*_OUR_OWN, *_OF_OTHER_LOOPS, _PLANS_DATABASE, *patterns]


class FileRules(NamedTuple):
    """The rules of one run, made from what was fixed at its launch. Paths begin at `root`."""

    root: Path
    progress: str = ""
    plan: Sequence[str] = ()
    """The plan's file, and where its own tool may move it."""
    generated: Sequence[str] = ()
    """Patterns of the files that the plan's own tool writes."""
    junit: Sequence[str] = ()
    outputs: Collection[str] = ()
    """The files that the verify commands were seen to write anew each time."""

    @property
    def notes(self) -> list[str]:
        """The patterns of what changes in every iteration, even one in which nothing is done."""
        return _notes(self.progress, self.plan[0] if self.plan else "")

    def is_note(self, path: str) -> bool:
        """Whether a file changes in every iteration, even one in which nothing is done."""
        return bool(first_match(self.notes, path)) or self._is_our_log(path)

    def _is_our_log(self, path: str) -> bool:
        return _is_our_output(f"{self.root}/{path}") and by_name(path).kind is Kind.PRODUCT and not is_code(path)

    def classify(self, path: str) -> Ruling:
        """What a file is. No setting and no command can make a test, or code, count as an output."""
        if path in self.plan:
            return Ruling(Kind.BOOKKEEPING, "the plan")
        if rule := first_match([*self.notes, *self.generated], path):
            return Ruling(Kind.BOOKKEEPING, rule)
        ruling = by_name(path)
        if ruling.kind is not Kind.PRODUCT or is_code(path):
            return ruling
        if path in self.outputs:
            return Ruling(Kind.OUTPUT, "written by the verify commands")
        if self._is_our_log(path):
            return Ruling(Kind.OUTPUT, "our own output")
        return Ruling(Kind.OUTPUT, REPORT_RULE) if first_match(self.junit, path) else ruling

    def is_work(self, path: str) -> bool:
        """Whether a change to this file is somebody's work."""
        return self.classify(path).kind.is_work

    def may_commit(self, path: str) -> bool:
        """Whether a story's commit may hold a file. The plan, the progress file and our own files stay out."""
        is_progress = path == self.progress and _can_hold_notes(path)
        return not (is_progress or path in self.plan or first_match(_OUR_OWN, path) or self._is_our_log(path))
