"""Measuring commands against each other."""

import os
import statistics
import subprocess
import time
from typing import NamedTuple


class Ratio(NamedTuple):
    name: str
    ours: float
    baseline: float
    target: float
    unit: str = "ms"


def timed(command, stdin="", exits=(0,), shows="", env=None):
    """A function that runs a shell command, checks that it did its job, and returns its milliseconds."""

    def measure():
        started = time.perf_counter()
        done = subprocess.run(
            command, shell=True, input=stdin, capture_output=True, text=True, env=os.environ | (env or {})
        )
        elapsed = time.perf_counter() - started
        assert done.returncode in exits, done.stdout + done.stderr
        assert shows in done.stdout, done.stdout
        return elapsed * 1000

    return measure


def medians(*measures, rounds=21):
    """Interleaved, after one round to warm up, so that all see the same load."""
    samples = [[measure() for measure in measures] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]
