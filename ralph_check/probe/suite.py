"""The conformance suite: which shapes apply to which hook, played concurrently."""

import contextlib
import difflib
import fnmatch
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.hosts.named import hooks_to_probe
from ralph_check.hosts.registry import HOSTS, chosen_host, chosen_hosts
from ralph_check.probe.admission import Admission, is_installed
from ralph_check.probe.compare import conduct
from ralph_check.probe.hook_parts import HookPart, RoleFinder, only_assists_a_sibling, settled
from ralph_check.probe.play.plays import Plays
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import replay
from ralph_check.probe.probe_report import HookReport, ProbeReport, Result, Role
from ralph_check.probe.shape_findings import NOT_A_LOOP_HOOK, Findings
from ralph_check.probe.shapes import IDLE_TURN, PLAIN_TURN, Shape, load_shapes
from ralph_check.sandbox.probe_folder import new_probe_folder
from ralph_check.state.dialect_files import load_dialects
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Outcome

DEFAULT_LIMIT = 10.0


class ProbeOptions(NamedTuple):
    """What to probe and how, as the flags of the same names give it."""

    hooks: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    strict: bool = False
    all_hooks: bool = False
    live: bool = False
    client: str | None = None
    hook_timeout: float = DEFAULT_LIMIT
    host: str | None = None
    """None leaves it to the settings."""
    agent: str | None = None
    """The command line that starts the client, whose options may add hooks."""
    agrees: Callable[[str], bool] | None = None
    """Asks the person whether the hook of this name may run with no sandbox. None where there is nobody to ask."""

    def for_each_host(self, project: Project, given: Sequence[str]) -> list["ProbeOptions"]:
        """These options for each host that is `given`, or else for each that the settings name."""
        if not given and len(project.settings.host) < 2:
            return [self]
        hosts = chosen_hosts(project, given)
        if self.client and len(hosts) > 1:
            raise UsageError("--client names one program, and there are several hosts", "use --live, or one --host")
        return [self._replace(host=host.key) for host in hosts]


class ProbeCase(NamedTuple):
    """One hook on one shape."""

    hook: Hook
    shape: Shape


def _rerun_flags(options: ProbeOptions) -> Iterator[str]:
    """The flags that play a shape again against the same hooks."""
    if options.host:
        yield from ("--host", options.host)
    for hook in options.hooks:
        yield from ("--hook", hook)
    if options.agent:
        yield from ("--agent", options.agent)
    if options.all_hooks:
        yield "--all-hooks"
    if options.client:
        yield from ("--client", options.client)
    elif options.live:
        yield "--live"


def _hooks_elsewhere(project: Project, probed: Host) -> Iterator[tuple[Host, tuple[str, ...]]]:
    for host in HOSTS.values():
        # Another host's broken files must not cost the verdict on this one.
        with contextlib.suppress(RalphError, OSError):
            if host is not probed and (hooks := host.hook_files.registered(project.root)):
                yield host, tuple(dict.fromkeys(hook.name for hook in hooks))


class Suite:
    """Use as a context manager: `start` the chosen cases, take each `result`, then ask for the `report`."""

    def __init__(self, project: Project, options: ProbeOptions, replays_only: bool = False) -> None:
        self._started = time.monotonic()
        self._options = options
        self._project, self._host = project, chosen_host(project, options.host)
        self._dialects = load_dialects(project)
        self._shapes = {shape.name: shape for shape in load_shapes(project, self._host)}
        self._discovery = hooks_to_probe(self._host, project.root, options.hooks, options.client, options.agent)
        chosen = self._chosen_shapes()
        commands = [hook for hook in self._discovery.hooks if hook.type == "command" and not hook.inactive]
        root = self._discovery.project or project.root
        not_installed = [hook for hook in commands if not is_installed(hook, self._host, root, project.root)]
        with contextlib.ExitStack() as stack:
            probe_folder = stack.enter_context(new_probe_folder())
            self._setup = ProbeSetup.prepare(
                self._host,
                root,
                probe_folder,
                commands,
                self._discovery.env,
                options.hook_timeout,
                also_hidden=[project.root],
                withholds_secrets=bool(not_installed),
            )
            self._setup.state_files.update(dialect.file for dialect in self._dialects)
            self._replays = Plays(partial(replay, self._setup))
            self._roles = RoleFinder(
                self._setup, self._replays, self._dialects, self._shapes[PLAIN_TURN], project.settings.loop_hooks
            )
            admission = Admission(self._setup, self._roles, not_installed, options.all_hooks, options.agrees)
            active = (hook for hook in self._discovery.hooks if not hook.inactive)
            self._left_out = {hook: why for hook in active if (why := admission.refusal(hook))}
            self._replayed = [hook for hook in commands if hook not in self._left_out]
            self._live: Plays | None = None
            self._client_version: str | None = None
            if (options.live or options.client) and not replays_only:
                from ralph_check.probe.play.live import LivePlayer

                client = LivePlayer(self._setup, options.client)
                self._live, self._client_version = Plays(client.play), client.version
            # Hooks are mostly bound by the processor; one spare thread covers the waits.
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            self._pool = ThreadPoolExecutor(min(cores, 8) + 1)
            stack.callback(self._pool.shutdown, cancel_futures=True)
            self._resources = stack.pop_all()
        self._parts: dict[Hook, Future[HookPart]] = {}
        self._futures: dict[tuple[Hook, str], Future[Result]] = {}
        self.cases = [ProbeCase(hook, shape) for hook in self._replayed for shape in chosen]

    @property
    def host(self) -> Host:
        """The host whose hooks are probed."""
        return self._host

    def __enter__(self) -> "Suite":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the cases that have not begun, wait for the rest, and clear the scratch folders away."""
        self._resources.close()

    def _chosen_shapes(self) -> list[Shape]:
        patterns = self._options.shapes or ("*",)
        for pattern in patterns:
            if not fnmatch.filter(self._shapes, pattern):
                close = difflib.get_close_matches(pattern, self._shapes, 3, 0)
                raise RalphError(f"no shape matches {pattern!r}", f"the nearest are {', '.join(close)}")
        return [shape for name, shape in self._shapes.items() if any(fnmatch.fnmatch(name, each) for each in patterns)]

    def _settled_parts(self) -> dict[Hook, HookPart]:
        return settled({hook: future.result() for hook, future in self._parts.items()})

    def _findings(self, plays: Plays) -> Findings:
        parts = self._settled_parts()
        return Findings(self._setup, plays, self._replays, parts, self._shapes[PLAIN_TURN], self._options.strict)

    def _play(self, case: ProbeCase) -> Result:
        replayed = self._findings(self._replays).of(*case)
        # A scripted model plays a fixed list of turns, and cannot play one again.
        if not self._live or replayed.outcome is Outcome.SKIP or replayed.was_retried:
            return Result(case.shape, replayed)
        return Result(case.shape, replayed, self._findings(self._live).of(*case))

    def start(self, cases: Sequence[ProbeCase]) -> None:
        """Begin to play these cases in the background."""
        if not cases:
            return
        # These are first in the queue, so every case that waits for one waits for work that has begun.
        self._parts = self._parts or {hook: self._pool.submit(self._roles.part_of, hook) for hook in self._replayed}
        # Finding our own hook's part plays each dialect in turn, so idle threads begin on those from the other end.
        for hook in self._replayed:
            for dialect in reversed(self._dialects) if hook.is_ours else ():
                self._pool.submit(self._replays.play, (hook,), self._shapes[PLAIN_TURN], dialect)
        # The longest plays go first, so that no thread is left with one at the end.
        for case in sorted(cases, key=lambda case: -len(case.shape.turns())):
            self._futures[case.hook, case.shape.name] = self._pool.submit(self._play, case)

    def result(self, case: ProbeCase) -> Result:
        """Wait for a case that has been started."""
        return self._futures[case.hook, case.shape.name].result()

    def runs_a_loop(self, hook: Hook) -> bool:
        """Whether a hook, one of whose cases has been started, answers to a state file."""
        return bool(self._settled_parts()[hook].dialects)

    def _without_a_loop(self, hook: Hook, part: HookPart, results: tuple[Result, ...]) -> HookReport:
        """The role of a hook that answers to no state file."""
        report = HookReport(hook, Role.BYSTANDER, suspected=part.is_suspected, results=results)
        errors = [
            each.finding.happened for each in results if each.outcome is Outcome.ERROR and each.shape.for_bystanders
        ]
        if obstacle := part.obstacle or next(iter(errors), ""):
            # A gate that outlasts our limit, or needs the network, is named. It is not held against the loop hook.
            kept = tuple(each for each in results if part.is_suspected or each.outcome is not Outcome.ERROR)
            return report._replace(role=Role.NOT_JUDGED, note=obstacle, results=kept)
        if self._findings(self._replays).keeps_going_when_idle(hook, self._shapes[IDLE_TURN]):
            kept = tuple(each for each in results if each.outcome is not Outcome.ERROR)
            return HookReport(
                hook, Role.STATELESS, "it keeps a session going with no state file", suspected=True, results=kept
            )
        if part.crash:
            return report._replace(
                note="" if part.is_suspected else f"it does not start: {conduct(part.crash.stops[0])}"
            )
        if part.doubt and not only_assists_a_sibling(hook, self._settled_parts()):
            return report._replace(role=Role.NOT_JUDGED, note=part.doubt)
        return report

    def _hook_report(self, hook: Hook, done: Sequence[ProbeCase]) -> HookReport:
        if hook.inactive:
            return HookReport(hook, Role.INACTIVE, hook.inactive, suspected=self._roles.may_run_a_loop(hook))
        if hook not in self._replayed:
            suspected = hook.type == "command" and self._roles.may_run_a_loop(hook)
            return HookReport(hook, Role.NOT_REPLAYED, self._left_out[hook], suspected=suspected)
        if not done:
            return HookReport(hook, Role.NOT_REPLAYED, "no shape was selected", suspected=True)
        part = self._settled_parts()[hook]
        results = [self.result(case) for case in done if case.hook == hook]
        kept = tuple(result for result in results if result.replayed is not NOT_A_LOOP_HOOK)
        if part.dialects:
            return HookReport(
                hook, Role.LOOP, dialects=part.dialects, suspected=True, results=kept, learnt_from=part.origin
            )
        return self._without_a_loop(hook, part, kept)

    def report(self, done: Sequence[ProbeCase]) -> ProbeReport:
        """The report on the cases whose results were taken."""
        hooks = tuple(self._hook_report(hook, done) for hook in self._discovery.hooks)
        warnings = [*self._discovery.warnings, *self._discovery.cautions]
        warnings += [f"{each.hook.name}: {each.note}" for each in hooks if each.note and each.role is not Role.INACTIVE]
        warnings += [f"{each.hook.name}: {each.hook.doubt}" for each in hooks if each.hook.doubt]
        options = self._options
        return ProbeReport(
            host=self._host,
            hooks=hooks,
            warnings=tuple(warnings),
            found_faults=bool(self._discovery.warnings),
            strict=options.strict,
            partial=len(done) < len(self._replayed) * len(self._shapes),
            confinement=self._setup.confinement,
            client_version=self._client_version,
            seconds=time.monotonic() - self._started,
            replay_seconds=self._replays.seconds,
            rerun=tuple(_rerun_flags(options)),
            host_flag=f" --host {options.host}" if options.host else "",
            elsewhere=() if options.host or options.hooks else tuple(_hooks_elsewhere(self._project, self._host)),
        )

    def run(self, cases: Sequence[ProbeCase]) -> ProbeReport:
        """Play these cases, and report."""
        with doing("probing the Stop hooks"):
            self.start(cases)
            for number, case in enumerate(cases, 1):
                with doing(f"replay {number} of {len(cases)}"):
                    self.result(case)
            return self.report(cases)


def probe(project: Project, options: ProbeOptions) -> ProbeReport:
    """Play every chosen shape against every hook."""
    with Suite(project, options) as suite:
        return suite.run(suite.cases)
