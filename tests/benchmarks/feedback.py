"""How much text one iteration sends to the model, against the first release, under the real client."""

import json
import os
from unittest import mock

from tests.benchmarks.probing import FIRST_RELEASE, first_release
from tests.benchmarks.timing import Ratio
from tests.support.client import Script, bash, converse
from tests.support.commands import cli, commit_all, write, write_prd
from tests.support.dpm import Dpm
from tests.support.isolation import isolated_project, loopback_only

_PLANS = {"PRD": (write_prd, ()), "DPM spec": (lambda: Dpm().story().story().save(), ("spec:1",))}


def _text_bytes(content):
    if isinstance(content, str):
        return len(content.encode())
    return sum(_text_bytes(block.get("content") or block.get("text", "")) for block in content)


def _bytes_of_one_iteration(plan, env):
    """What the second iteration sends: the hook's feedback, and the answer of a check that the agent then runs."""
    build, scope = _PLANS[plan]
    with isolated_project(), mock.patch.dict(os.environ, env), loopback_only():
        build()
        write("ralph-check.toml", "test_command = 'make test'\nverify = 'make check'")
        commit_all()
        cli("install", check=True)
        cli("arm", "--yes", "--max-iterations", "2", *scope, check=True)
        script = Script("Done.", bash("ralph-check check"), "Done.")
        converse("Begin.", script)
    assert all("work on " in script.news(number) for number in (1, 2))
    return [_text_bytes(json.loads(script.news(number))) for number in (1, 2)]


def feedback():
    then = {"PYTHONPATH": str(first_release())}
    for plan in _PLANS:
        now, _ = _bytes_of_one_iteration(plan, {})
        fed_back, checked = _bytes_of_one_iteration(plan, then)
        yield Ratio(f"an iteration of a {plan} / the same at {FIRST_RELEASE}", now, fed_back + checked, 0.5, "B")
        yield Ratio("  the same, without the check that it asked for", now, fed_back, 0.5, "B")
