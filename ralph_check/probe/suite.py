"""The conformance suite: which shapes apply to which hook, played concurrently."""

import difflib
import fnmatch
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.registry import default_host
from ralph_check.probe.footprint import script_text
from ralph_check.probe.judge import Symptom, crash_in, judge, loop_in
from ralph_check.probe.plays import Plays, finding_from
from ralph_check.probe.replay import replay
from ralph_check.probe.results import Finding, HookReport, ProbeReport, Result, Role, pinned, worst
from ralph_check.probe.shapes import PLAIN_TURN, Shape, load_shapes
from ralph_check.probe.stage import ProbeSetup
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.state.dialect_files import load_dialects
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Outcome

DEFAULT_LIMIT = 10.0
_NOT_A_LOOP_HOOK = Finding(Outcome.SKIP, "it is not a loop hook")


class ProbeOptions(NamedTuple):
    """What to probe and how, as the flags of the same names give it."""

    hooks: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    strict: bool = False
    all_hooks: bool = False
    live: bool = False
    client: str | None = None
    hook_timeout: float = DEFAULT_LIMIT


class Case(NamedTuple):
    """One hook on one shape."""

    hook: Hook
    shape: Shape


def _rerun_flags(options: ProbeOptions) -> Iterator[str]:
    """The flags that play a shape again against the same hooks."""
    for hook in options.hooks:
        yield from ("--hook", hook)
    if options.all_hooks:
        yield "--all-hooks"
    if options.client:
        yield from ("--client", options.client)
    elif options.live:
        yield "--live"


class Suite:
    """Use as a context manager: `start` the chosen cases, take each `result`, then ask for the `report`."""

    def __init__(self, project: Project, options: ProbeOptions) -> None:
        self._started = time.monotonic()
        self._options = options
        self._project = project
        self._host = default_host()
        self._dialects = load_dialects(project)
        self._shapes = {shape.name: shape for shape in load_shapes(project)}
        self._discovery = self._host.discover(project.root, options.hooks)
        commands = [hook for hook in self._discovery.hooks if hook.type == "command" and not hook.inactive]
        self._setup = ProbeSetup.prepare(self._host, project.root, commands, self._discovery.env, options.hook_timeout)
        self._suspected = {hook for hook in commands if self._looks_like_loop_hook(hook)}
        self._replayed = [hook for hook in commands if not self._why_not_replayed(hook)]
        self._replays = Plays(partial(replay, self._setup))
        self._live: Plays | None = None
        self._client_version: str | None = None
        if options.live or options.client:
            from ralph_check.probe.live import LivePlayer

            client = LivePlayer(self._setup, options.client)
            self._live, self._client_version = Plays(client.play), client.version
        # Hooks are mostly bound by the processor; one spare thread covers the waits.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(min(cores, 8) + 1)
        self._futures: dict[tuple[Hook, str], Future[Result]] = {}
        self._answers: dict[Hook, list[Dialect]] = {}
        self.cases = [Case(hook, shape) for hook in self._replayed for shape in self._chosen_shapes()]

    def __enter__(self) -> "Suite":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the cases that have not begun, and wait for the rest."""
        self._pool.shutdown(cancel_futures=True)

    def _chosen_shapes(self) -> list[Shape]:
        patterns = self._options.shapes or ("*",)
        for pattern in patterns:
            if not fnmatch.filter(self._shapes, pattern):
                close = difflib.get_close_matches(pattern, self._shapes, 3, 0)
                raise RalphError(f"no shape matches {pattern!r}", f"the nearest are {', '.join(close)}")
        return [shape for name, shape in self._shapes.items() if any(fnmatch.fnmatch(name, each) for each in patterns)]

    def _script_texts(self, hook: Hook) -> list[str]:
        texts = map(script_text, self._setup.footprints[hook].scripts)
        return [text.partition("\n")[2] if text.startswith("#!") else text for text in texts]

    def _looks_like_loop_hook(self, hook: Hook) -> bool:
        if hook.named or any(
            part in hook.name or part in hook.command_line for part in self._project.settings.loop_hooks
        ):
            return True
        text = "\n".join([hook.command_line, *self._script_texts(hook)])
        # The name of the folder that the user works in says nothing about the hook.
        for place in self._setup.real:
            text = text.replace(f"{place}/", "/")
        files = [PurePosixPath(dialect.file) for dialect in self._dialects]
        signs = ["ralph", "stop-hook.sh", *(str(file) if file.name == "state.json" else file.name for file in files)]
        return any(sign.lower() in text.lower() for sign in signs)

    def _why_not_replayed(self, hook: Hook) -> str:
        if hook.type != "command":
            return f"{hook.type} hooks are not replayed"
        if self._setup.confinement.bubblewrap:
            return ""
        if hook not in self._suspected and not self._options.all_hooks:
            return "without bubblewrap only loop hooks are replayed; install it, or pass --all-hooks"
        if len(self._project.root.parts) > 2 and any(
            str(self._project.root) in text for text in self._script_texts(hook)
        ):
            return "its script spells out the project's path, which only bubblewrap can protect"
        return ""

    def _find_dialects(self, hook: Hook) -> list[Dialect]:
        plain = self._shapes[PLAIN_TURN]
        plays = [(dialect, self._replays.play((hook,), plain, dialect)) for dialect in self._dialects]
        plays = [(dialect, play) for dialect, play in plays if play.stops]
        # Wherever it plays a plain turn correctly, it runs a loop.
        if sound := [dialect for dialect, play in plays if not judge(plain, dialect, play, hook.timeout)]:
            return sound
        # A hook that moved a counter has read that file, though it then went wrong.
        for dialect, play in plays:
            if loop_in(play.stops[0].state, dialect).counter not in (None, plain.state.iteration):
                return [dialect]
        # A block shows the same, unless the hook blocks whatever file is there.
        blocking = [dialect for dialect, play in plays if play.stops[0].continued]
        if blocking and len(blocking) < len(plays):
            return [blocking[0]]
        return []

    def _answers_to(self, hook: Hook) -> list[Dialect]:
        """The dialects in which a hook runs a loop, be it well or badly. None makes it a bystander."""
        if hook not in self._answers:
            self._answers[hook] = self._find_dialects(hook)
        return self._answers[hook]

    def _unanswered(self, hook: Hook, shape: Shape) -> Finding:
        """Why a hook that looks like a loop hook ran no loop, for the two shapes that can say."""
        plays = [(each, self._replays.play((hook,), self._shapes[PLAIN_TURN], each)) for each in self._dialects]
        if shape.expect == "start":
            return worst([finding_from(play, crash_in(play), dialect) for dialect, play in plays])
        peers = [
            each
            for each in self._replayed
            if not hook.named or (each.source == hook.source and each.plugin_id == hook.plugin_id)
        ]
        if shape.name != PLAIN_TURN or any(map(self._answers_to, peers)):
            return _NOT_A_LOOP_HOOK
        obstacles = [text for _, play in plays if (text := play.cut_off or play.confinement_fault)]
        if not obstacles and any(crash_in(play) for _, play in plays):
            return Finding(Outcome.SKIP, "it does not start")
        hint = "it answers to no known state file; if it is a loop hook, describe its dialect in the settings"
        return Finding(Outcome.ERROR, obstacles[0] if obstacles else hint)

    def _as_bystander(self, plays: Plays, hook: Hook, shape: Shape) -> Finding:
        finding = plays.finding((hook,), shape, self._dialects[0])
        if finding.symptom is Symptom.TRAPPED:
            # A gate such as a linter may block once. Only one that does so on re-entry is a trap.
            again = shape._replace(name=f"{shape.name} again", payload={"stop_hook_active": True})
            return self._replays.finding((hook,), again, self._dialects[0])
        return finding

    def _in_dialect(self, plays: Plays, hook: Hook, shape: Shape, dialect: Dialect) -> Finding:
        if missing := set(shape.needs) - dialect.features():
            return Finding(Outcome.SKIP, f"the {dialect.name} dialect has no {min(missing)}")
        if shape.folder and self._host.is_pinned(self._setup.env):
            return pinned(self._host)
        if shape.other_hooks == "alone":
            return plays.finding((hook,), shape, dialect)
        if len(self._replayed) == 1:
            return Finding(Outcome.SKIP, "no other hook fires with it")
        return plays.finding(tuple(self._replayed), shape, dialect)

    def _find(self, plays: Plays, case: Case) -> Finding:
        hook, shape = case
        dialects = self._answers_to(hook)
        if not dialects:
            if shape.for_bystanders:
                return self._as_bystander(plays, hook, shape)
            if hook in self._suspected and plays is self._replays:
                return self._unanswered(hook, shape)
            return _NOT_A_LOOP_HOOK
        if shape.state.armed == "foreign":
            if any(dialect.name == MARKDOWN.name for dialect in dialects):
                return Finding(Outcome.SKIP, "the standard state file is its own")
            return plays.finding((hook,), shape, self._dialects[0])
        return worst([self._in_dialect(plays, hook, shape, dialect) for dialect in dialects])

    def _play(self, case: Case) -> Result:
        replayed = self._find(self._replays, case)
        live = self._find(self._live, case) if self._live and replayed.outcome is not Outcome.SKIP else None
        return Result(case.shape, replayed, live)

    def start(self, cases: Sequence[Case]) -> None:
        """Begin to play these cases in the background."""
        if not cases:
            return
        for hook in self._replayed:
            for dialect in self._dialects:
                self._pool.submit(self._replays.play, (hook,), self._shapes[PLAIN_TURN], dialect)
        # The longest plays go first, so that no thread is left with one at the end.
        for case in sorted(cases, key=lambda case: -len(case.shape.turns())):
            self._futures[case.hook, case.shape.name] = self._pool.submit(self._play, case)

    def result(self, case: Case) -> Result:
        """Wait for a case that has been started."""
        return self._futures[case.hook, case.shape.name].result()

    def _hook_report(self, hook: Hook, done: Sequence[Case]) -> HookReport:
        if hook.inactive:
            return HookReport(hook, Role.INACTIVE, hook.inactive)
        suspected = hook in self._suspected
        if hook not in self._replayed:
            return HookReport(hook, Role.NOT_REPLAYED, self._why_not_replayed(hook), suspected=suspected)
        if not done:
            return HookReport(hook, Role.NOT_REPLAYED, "no shape was selected", suspected=True)
        dialects = tuple(dialect.name for dialect in self._answers_to(hook))
        results = [self.result(case) for case in done if case.hook == hook]
        kept = tuple(result for result in results if result.replayed is not _NOT_A_LOOP_HOOK)
        if dialects:
            return HookReport(hook, Role.LOOP, dialects=dialects, suspected=suspected, results=kept)
        note = ""
        if suspected and not hook.named:
            note = "it looks like a loop hook, but answers to no known state file"
        return HookReport(hook, Role.BYSTANDER, note, suspected=suspected, results=kept)

    def report(self, done: Sequence[Case]) -> ProbeReport:
        """The report on the cases whose results were taken."""
        hooks = tuple(self._hook_report(hook, done) for hook in self._discovery.hooks)
        warnings = [*self._discovery.warnings]
        warnings += [f"{each.hook.name}: {each.note}" for each in hooks if each.note and each.role is not Role.INACTIVE]
        options = self._options
        return ProbeReport(
            host=self._host,
            hooks=hooks,
            warnings=tuple(warnings),
            strict=options.strict,
            partial=len(done) < len(self._replayed) * len(self._shapes),
            bubblewrap=bool(self._setup.confinement.bubblewrap),
            client_version=self._client_version,
            seconds=time.monotonic() - self._started,
            replay_seconds=self._replays.seconds,
            rerun=tuple(_rerun_flags(options)),
        )

    def run(self, cases: Sequence[Case], progress: Callable[[int, int], None] | None = None) -> ProbeReport:
        """Play these cases, and report. `progress` is given the number done and the total."""
        self.start(cases)
        for number, case in enumerate(cases, 1):
            self.result(case)
            if progress:
                progress(number, len(cases))
        return self.report(cases)


def probe(project: Project, options: ProbeOptions, progress: Callable[[int, int], None] | None = None) -> ProbeReport:
    """Play every chosen shape against every hook."""
    with Suite(project, options) as suite:
        return suite.run(suite.cases, progress)
