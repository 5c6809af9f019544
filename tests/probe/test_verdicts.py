import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.probe.shapes import SHAPE_KEYS, read_shape
from ralph_check.state.dialect_files import read_dialect
from ralph_check.system.errors import RalphError
from tests.support.commands import SOUND, cli, cli_json, last_line, stop_settings, write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "code", "verdict"),
    [
        ("exits_zero", 2, "no_hook"),
        ("exits_one", 3, "fails_open"),
        ("always_blocks", 3, "traps"),
        ("cap_ignored", 3, "traps"),
    ],
)
def test_a_named_hook_that_runs_no_sound_loop(sample, code, verdict):
    document = cli_json("probe", "--hook", f"sample:{sample}")
    assert document["exit"] == code
    assert document["verdict"] == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "code"),
    [([], 2), (["exit 0"], 2), (["exit 1"], 2), (["exit 0 # ralph"], 2), (["/gone/stop-hook.sh"], 3)],
)
def test_where_no_installed_hook_continues(commands, code):
    write(".claude/settings.json", stop_settings(*commands))
    assert cli("probe").returncode == code


def test_the_settings_can_name_a_loop_hook():
    write(".claude/settings.json", stop_settings("exit 1"))
    write("ralph-check.toml", 'loop_hooks = ["exit 1"]')
    assert cli("probe").returncode == 3


@pytest.mark.slow
def test_bystanders_pass_by_leaving_the_loop_alone(confined):
    gate = """grep -q '"stop_hook_active":true' || exit 2"""
    write(
        ".claude/settings.json", stop_settings(SOUND, "echo hello", gate, {"type": "http", "url": "http://127.0.0.1:9"})
    )
    document = cli_json("probe")
    assert document["exit"] == 0
    assert [hook["role"] for hook in document["hooks"]] == ["loop", "bystander", "bystander", "not_replayed"]


@pytest.mark.slow
def test_one_bystander_can_fail_the_machine(confined):
    write(".claude/settings.json", stop_settings(SOUND, """echo '{"continue":false}'"""))
    assert cli_json("probe", "--shape", "together_text", "--shape", "foreign_state")["verdict"] == "fails_open"


@pytest.mark.slow
def test_an_advisory_miss_decides_only_under_strict():
    lenient = cli("probe", "--hook", "sample:pause_ignored")
    assert lenient.returncode == 0
    assert "block_cap, paused" in lenient.stdout
    assert cli("probe", "--hook", "sample:pause_ignored", "--strict", "--shape", "paused").returncode == 3


@pytest.mark.slow
def test_a_pinned_working_folder_mitigates_the_drift():
    write(".claude/settings.json", {"env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}})
    document = cli_json("probe", "--hook", "sample:cwd_drift", "--shape", "cwd_drift")
    assert document["exit"] == 1
    assert document["hooks"][0]["results"][0]["outcome"] == "skip"


@pytest.mark.slow
def test_the_report_explains_a_failure_and_its_command_replays_it():
    done = cli("probe", "--hook", "sample:reentry_guard")
    fields = dict(line.split(None, 1) for line in done.stdout.splitlines() if line.startswith("  "))
    assert fields.keys() == {"sent", "happened", "remedy"}
    assert last_line(done).startswith("ralph-check: fails_open: ")
    replay = next(line for line in done.stdout.splitlines() if line.startswith("replay: "))
    assert cli(*replay.split()[2:]).returncode == 3


@pytest.mark.parametrize(
    "arguments", [["--nope"], ["--hook", "gone.sh"], ["--hook", "sample:x"], ["--hook", "."], ["--client", "gone"]]
)
def test_bad_usage_is_could_not_run(arguments):
    document = cli_json("probe", *arguments)
    assert document["exit"] == 1
    assert document["verdict"] == "could_not_run"


_JSON_HOOK = """
import json, os
path = os.path.join(os.environ["CLAUDE_PROJECT_DIR"], {file!r})
state = json.load(open(path)) if os.path.exists(path) else {{}}
if {counter!r} in state:
    state[{counter!r}] += 1
    json.dump(state, open(path, "w"))
    print(json.dumps({{"decision": "block", "reason": state["prompt"]}}))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "file", "counter"),
    [
        ("json-current", ".ralph-loop/state.json", "current_iteration"),
        ("json-active", ".ralph-loop/state.json", "iteration"),
        ("mine", "loop.json", "turn"),
    ],
)
def test_dialects_are_told_apart_and_users_add_their_own(dialect, file, counter):
    write(
        "d/mine.toml",
        'file = "loop.json"\nformat = "json"\n[keys]\niteration = "turn"\nmax_iterations = "cap"\nprompt = "prompt"',
    )
    write("s/accents.toml", 'rule = "Accents survive."\nremedy = "Use UTF-8."\n[state]\nprompt = "café"')
    write("ralph-check.toml", 'dialects = "d"\nshapes = "s/accents.toml"')
    hook = cli_json(
        "probe", "--hook", write("h.py", _JSON_HOOK.format(file=file, counter=counter)), "--shape", "accents"
    )["hooks"][0]
    assert hook["dialects"] == [dialect]
    assert hook["results"][0]["outcome"] == "pass"


def test_a_dialect_cannot_leave_the_project():
    with pytest.raises(RalphError, match="inside the project"):
        read_dialect(write("d.toml", 'file = "../x"'))


@given(
    st.dictionaries(
        st.sampled_from(SHAPE_KEYS),
        st.sampled_from([1, 500, "finish", "run_to_cap", "../x", [], ["x"], [1], True]),
        max_size=3,
    )
)
def test_any_shape_is_read_or_refused(values):
    values = {"rule": "r", "remedy": "r", **values}
    with contextlib.suppress(RalphError):
        assert (
            1
            <= len(
                read_shape(
                    write("s.toml", "\n".join(f"{key} = {json.dumps(value)}" for key, value in values.items()))
                ).turns()
            )
            <= 100
        )
