"""The calls of the agent that are under way."""

import functools
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from ralph_check.hosts.agents.agent import Agent
from ralph_check.hosts.agents.output import AgentResult
from ralph_check.ledger.agent_logs import AgentLog
from ralph_check.ledger.records import RunOptions
from ralph_check.runner.workplaces.workplace import InPlace
from ralph_check.system.activity import doing

POLL_SECONDS = 0.1
# A command may be a server that never ends. An agent that has marked its story is likely to be done with it.
_WAIT_AFTER_A_CLAIM = 30.0
_LEAST_WAIT_FOR_A_COMMAND = 600.0


class Job(NamedTuple):
    """One attempt at a piece of work. `started` is on the monotonic clock."""

    place: InPlace
    label: str
    started: float
    log: AgentLog


class Calls:
    """Calls one run's agent, each call in a thread. Leaving it as a context ends those that are still under way."""

    def __init__(
        self, agent: Agent, options: RunOptions, verify_timeout: float, time_left: Callable[[], float]
    ) -> None:
        self._agent, self._timeout, self._time_left = agent, options.timeout, time_left
        self._longest_wait = max(_LEAST_WAIT_FOR_A_COMMAND, verify_timeout)
        self._pool, self._halt = ThreadPoolExecutor(options.parallel), threading.Event()
        self.jobs: dict[Future[AgentResult], Job] = {}

    def __enter__(self) -> None:
        return

    def __exit__(self, *_: object) -> None:
        self._halt.set()
        self._pool.shutdown()

    def start(self, job: Job, prompt: str, env: Mapping[str, str], on_text: Callable[[str], None]) -> None:
        """Begin a call. All that the agent says goes to the job's log, and to `on_text`."""

        def say(text: str) -> None:
            job.log.add(text)
            on_text(text)

        @functools.lru_cache(maxsize=1)
        def is_claimed(second: int) -> bool:
            """It is asked many times a second, and a plan can be large."""
            return job.place.is_claimed()

        def patience() -> float:
            return _WAIT_AFTER_A_CLAIM if is_claimed(int(time.monotonic())) else self._longest_wait

        def call() -> AgentResult:
            timeout, workspace = max(0.001, min(self._timeout or math.inf, self._time_left())), job.place.workspace
            agent = self._agent.within(workspace) if workspace else self._agent
            with doing(job.label):
                result = agent.call(prompt, job.place.root, timeout, env, say, self._halt.is_set, patience)
            if result.message and not self._halt.is_set():
                job.log.add(f"[{result.message}]")
            return result

        self.jobs[self._pool.submit(call)] = job

    def finished(self) -> tuple[Job, AgentResult] | None:
        """Wait a moment for a call to end. Of several that have, the one that began first is taken."""
        if not self.jobs:
            time.sleep(POLL_SECONDS)
            return None
        done = wait(self.jobs, POLL_SECONDS, FIRST_COMPLETED).done
        call = next((each for each in self.jobs if each in done), None)
        return (self.jobs.pop(call), call.result()) if call else None

    def cut_short(self) -> list[AgentResult]:
        """What the calls that were ended had come to."""
        return [call.result() for call in self.jobs if not call.exception()]
