"""Every speed target, as a ratio to a baseline that is measured in the same run. Run it with `tox -e bench`.

Arguments select benchmarks by name. It reports, and exits 1 only if a command did not do its job.
"""

import contextlib
import gzip
import json
import os
import sys
import time
from pathlib import Path

import pytest

from ralph_check.hosts.claude.scripted_model import client_environment, scripted_model
from ralph_check.plans.checklist.format import CHECKLIST
from ralph_check.plans.model import Selection
from ralph_check.tree.fingerprint import fingerprint
from ralph_check.tree.rules import FileRules
from tests.benchmarks.evidence import growth, second_story, story, suite_runs, workspaces
from tests.benchmarks.feedback import feedback
from tests.benchmarks.probing import large, learning, released
from tests.benchmarks.review import branch
from tests.benchmarks.timing import Ratio, medians, timed
from tests.support import client, commands, hosts, outside
from tests.support.agents import EDIT
from tests.support.commands import arm, commit_all, install_hook, write, write_prd, write_state
from tests.support.dpm import Dpm, restore
from tests.support.isolation import isolated_project, loopback_only


def real_database(name):
    return restore(gzip.decompress(outside.shared(f"data/dpm/real/{name}.sql.gz").read_bytes()).decode(), ".dpm/dpm.db")


def probe():
    hook = (
        outside.PEERS / "ralph-loop"
        if (outside.PEERS / "ralph-loop").exists()
        else outside.npm("oh-my-claude-sisyphus").resolve()
    )
    started = time.perf_counter()
    document = json.loads(commands.cli("probe", "--hook", hook, "--json").stdout)
    yield Ratio(
        f"probe of {hook.name} / its replays' own times",
        time.perf_counter() - started,
        document["replay_seconds"],
        0.75,
        "s",
    )


def plugin():
    # Turned off by name, it is still listed and scanned. So the baseline hides its metadata from pytest.
    hide = (
        "import importlib.metadata as m; every = m.distributions; m.distributions = lambda **k: "
        "(d for d in every(**k) if {0} or 'ralph' not in str(d._path.name))"
    )
    runs = [
        timed(
            f'{sys.executable} -c "{hide.format(shown)}; import pytest; raise SystemExit(pytest.main([]))"', exits=(5,)
        )
        for shown in (True, False)
    ]
    yield Ratio("empty pytest with the plugin / without it", *medians(*runs, rounds=61), 1.02)


def check():
    real_database("schema24-head")
    ours = timed("ralph-check check spec:2", exits=(3,), shows="stop_unverifiable")
    under_pytest = timed("pytest --ralph-complete --ralph-scope spec:2", exits=(3,), shows="stop_unverifiable")
    yield Ratio("pytest --ralph-complete / empty pytest", *medians(under_pytest, timed("pytest", exits=(5,))), 1.5)
    spec = json.loads(outside.shared("data/dpm/expected.json").read_text())["dumps"]["real/schema24-head.sql.gz"][
        "rows"
    ]["specs"][1]["id"]
    traversal = (
        f"{sys.executable} {outside.shared('tools/mcp_traverse.py')} --spec {spec} -- "
        f"{outside.node_for_dpm()} {outside.peer('dpm')}/bin/dpm-mcp.js"
    )
    yield Ratio("check / traversal through DPM's server", *medians(ours, timed(traversal, shows="verdict=")), 0.5)


def _time_and_memory(path):
    """One check's milliseconds and peak megabytes."""
    code = (
        "import atexit; atexit.register(lambda: "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])); "
        "from ralph_check.cli.main import main; main()"
    )
    command = f'{sys.executable} -c "{code}" check --plan {path}'
    kilobytes = int(commands.run("sh", "-c", command).stdout.split()[-1])
    return medians(timed(command, exits=(1,), shows="work on"), rounds=5)[0], kilobytes / 1024


def scaling():
    def rows(count):
        plan = Dpm()
        for _ in range(count // 10):
            plan.story()
        more = (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE "
            "i < 9) INSERT INTO coverage SELECT id || '-' || i, "
            "requirement_id, story_criterion_id, 'f', NULL, NULL, NULL FROM coverage, n"
        )
        return plan.sql(more).save(f"rows-{count}.db")

    def chain(count):
        return write(
            f"chain-{count}.json",
            [
                {"id": f"S{n}", "title": "T", "dependsOn": [f"S{n + 1}"] if n < count else []}
                for n in range(1, count + 1)
            ],
        )

    def checklist(count):
        items = (f"- [ ] Build part {n}\n  - With care.\n  - [x] Test it\n" for n in range(count // 2))
        return write(f"tasks-{count}.md", "".join(items))

    plans = (("coverage rows", rows, 10_000), ("chained stories", chain, 1_000), ("checklist tasks", checklist, 1_000))
    for name, build, small in plans:
        for unit, low, high in zip(
            ("ms", "MB"), _time_and_memory(build(small)), _time_and_memory(build(small * 10)), strict=True
        ):
            yield Ratio(f"check on {small * 10:,} / {small:,} {name}", high, low, 10, unit)


def tree():
    for n in range(50_000):
        write(f"d{n % 500}/f{n}.txt", str(n))
    commit_all()
    time.sleep(2)
    commands.git("status")

    def ours():
        started = time.perf_counter()
        assert fingerprint(FileRules(Path.cwd()))[0] != "none"
        return (time.perf_counter() - started) * 1000

    yield Ratio("fingerprint of 50,000 files / git status", *medians(ours, timed("git status")), 2)


def hook():
    ours, env = install_hook(), {"CLAUDE_PROJECT_DIR": os.getcwd()}
    reply = {
        "type": "assistant",
        "message": {"role": "assistant", "content": [{"type": "text", "text": "Working. " * 100}]},
    }
    line = json.dumps(reply, separators=(",", ":")) + "\n"
    small, large = write("../small.jsonl", line), write("../large.jsonl", line * (100_000_000 // len(line)))

    def stop(command, transcript=small, shows='"block"'):
        return timed(command, commands.payload(transcript_path=str(transcript)), shows=shows, env=env)

    idle, by_name, bare = medians(
        stop(ours, shows=""), stop("ralph-check-hook", shows=""), timed(f"{sys.executable} -c pass"), rounds=61
    )
    yield Ratio("idle stop / bare interpreter", idle, bare, 1.3)
    yield Ratio("idle stop, project scope / bare interpreter", by_name, bare, 1.3)
    write_state(cap=0)
    yield Ratio("stop with a 100 MB / 1 KB transcript", *medians(stop(ours, large), stop(ours), rounds=41), 1.2)
    official = stop(f"bash {outside.peer('ralph-loop')}/hooks/stop-hook.sh")
    jq = commands.run("jq", "--version").stdout.strip()
    yield Ratio(f"plain stop / official hook with {jq}", *medians(stop(ours), official, rounds=41), 0.35)
    os.remove(commands.STATE)
    real_database("schema23-ralph-started")
    commit_all()
    arm("--stall-after", "0", "--max-iterations", "0")
    yield Ratio(f"stop that steps a real plan / official hook with {jq}", *medians(stop(ours), official, rounds=41), 1)


def _hook_under(host, official):
    ours = hosts.install(host)
    text = "Working. " * 100
    record = {"type": "response_item", "payload": {"role": "assistant", "content": [{"text": text}]}}
    line = json.dumps(record if host == "codex" else {"id": "1", "type": "gemini", "content": text}) + "\n"
    small, large = write("../small.jsonl", line), write("../large.jsonl", line * (100_000_000 // len(line)))

    def stop(transcript=small, shows='"reason"'):
        return timed(ours, hosts.payload_of(host, text, transcript_path=str(transcript)), shows=shows)

    idle = medians(stop(shows=""), timed(f"{sys.executable} -c pass"), rounds=61)
    yield Ratio(f"{host}: idle stop / bare interpreter", *idle, 1.3)
    write_state(cap=0)
    yield Ratio(f"{host}: stop with a 100 MB / 1 KB transcript", *medians(stop(large), stop(), rounds=41), 1.2)
    yield Ratio(f"{host}: plain stop / official hook", *medians(stop(), official, rounds=41), 0.35)
    os.remove(commands.STATE)
    real_database("schema23-ralph-started")
    commit_all()
    commands.arm_unprobed("--host", host, "--stall-after", "0", "--max-iterations", "0")
    yield Ratio(f"{host}: stop that steps a real plan / official hook", *medians(stop(), official, rounds=41), 1)


def _official_stop():
    """The official hook cannot read another host's transcript, so it is timed on a stop of Claude Code's."""
    reply = {"message": {"role": "assistant", "content": [{"type": "text", "text": "Working. " * 100}]}}
    transcript = write("../official.jsonl", json.dumps(reply, separators=(",", ":")) + "\n")
    script = outside.peer("ralph-loop") / "hooks/stop-hook.sh"
    return timed(f"bash {script}", commands.payload(transcript_path=str(transcript)), shows='"block"')


def codex_hook():
    yield from _hook_under("codex", _official_stop())


def gemini_hook():
    yield from _hook_under("gemini", _official_stop())


def checklist_stop():
    checklist = outside.shared("data/plans/joshuafuller__beacon__470bfe1__tasks.md")
    stories = [
        {"id": each.id, "title": each.title, "description": each.description, "passes": each.status == "complete"}
        for each in CHECKLIST.read(checklist, Selection()).stories.values()
    ]
    stops = []
    for name, content in (("fix_plan.md", checklist.read_bytes()), ("prd.json", {"userStories": stories})):
        with contextlib.chdir(write(f"../beside-{name}/{name}", content).parent):
            command, root = install_hook(), os.getcwd()
            commit_all()
            arm("--stall-after", "0", "--max-iterations", "0")
            env = {"CLAUDE_PROJECT_DIR": root}
            stops.append(timed(f"cd {root}; {command}", commands.payload(), shows="T022", env=env))
    yield Ratio("stop over a real checklist / the same as a PRD", *medians(*stops, rounds=81), 1)


def run(stories, agent, *arguments, code=0):
    """The seconds that the runner takes over a new project."""
    with isolated_project():
        write_prd(stories)
        commit_all()
        started = time.perf_counter()
        assert commands.cli("run", "-i", "0", "-a", agent, *arguments).returncode == code
        return time.perf_counter() - started


def runner():
    agent = f"sleep 2; touch $RALPH_CHECK_STORY; {EDIT}"
    yield Ratio(
        "8 stories with --parallel 4 / one at a time", run(8, agent, "--parallel", "4"), run(8, agent), 1 / 3, "s"
    )
    each = (run(41, EDIT) - run(1, EDIT)) / 40 * 1000
    with loopback_only(), scripted_model(client.Script("ok")) as url:
        start = medians(timed(f"{client.program('claude')} -p go", shows="ok", env=client_environment(url)), rounds=9)[
            0
        ]
    yield Ratio("runner's iteration / one client start", each, start, 0.25)


def runner_growth():
    many, few = (run(count, "sed -i.old s/false/true/ prd.json", "-i", "1", code=1) for count in (10_000, 1_000))
    yield Ratio("taking back 10,000 / 1,000 marks", many, few, 10, "s")
    for mode in (["--auto-commit"], ["--parallel", "2"]):
        many, few = (run(1, f"seq {count} | xargs touch; {EDIT}", *mode) for count in (20_000, 2_000))
        yield Ratio(f"committing 20,000 / 2,000 files with {mode[0]}", many, few, 10, "s")


def main():
    probing = (probe, released, large, learning)
    for benchmark in (
        *probing,
        plugin,
        check,
        scaling,
        tree,
        hook,
        codex_hook,
        gemini_hook,
        checklist_stop,
        feedback,
        runner,
        runner_growth,
        story,
        growth,
        second_story,
        suite_runs,
        workspaces,
        branch,
    ):
        if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
            continue
        with isolated_project():
            try:
                for name, ours, baseline, target, unit in benchmark():
                    outcome = "met" if ours / baseline <= target else "MISSED"
                    print(
                        f"{name:<58}{ours:>8.1f} /{baseline:>7.1f} {unit:<3}= "
                        f"{ours / baseline:>5.3f}  target {target:<5.3g} {outcome}",
                        flush=True,
                    )
            except pytest.skip.Exception as reason:
                print(f"{benchmark.__name__}: the rest is skipped, since it {reason}")


if __name__ == "__main__":
    main()
