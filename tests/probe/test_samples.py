import pytest

from ralph_check.hosts.registry import HOSTS
from ralph_check.probe.shapes import load_shapes
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.probe.verdict import probe_conclusion
from ralph_check.system.documents import read_toml
from ralph_check.system.project import Project, bundled
from tests.support import outside
from tests.support.commands import write

SAMPLES = read_toml(bundled("hook_samples") / "samples.toml")
CAUGHT = {name: tuple(sample["caught_by"]) for name, sample in SAMPLES.items() if sample["caught_by"]}


@pytest.fixture(autouse=True)
def cap_lifted():
    write(".claude/settings.json", {"env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}})


@pytest.mark.slow
@pytest.mark.parametrize("name", CAUGHT)
def test_each_defect_is_caught_by_the_shapes_meant_for_it(project, name):
    if name == "missing_tool":
        outside.program("jq")
    host = SAMPLES[name].get("hosts", ["claude"])[0]
    options = ProbeOptions(hooks=(f"sample:{name}",), shapes=(*CAUGHT[name], "text_turn"), host=host)
    report = probe(Project.at(project), options)
    failed = {result.shape.name for hook in report.hooks for result in hook.results if result.outcome == "fail"}
    assert failed == set(CAUGHT[name]) | ({"text_turn"} if name == "never_counts" else set())


def test_every_shape_is_failed_by_some_sample(project):
    assert {shape for shapes in CAUGHT.values() for shape in shapes} == {
        shape.name for host in HOSTS.values() for shape in load_shapes(Project.at(project), host)
    }


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_the_sound_sample_passes_strictly(project, host):
    report = probe(Project.at(project), ProbeOptions(hooks=("sample:sound",), strict=True, host=host))
    assert probe_conclusion(report).verdict == "fails_closed"
    skipped = {"two-hooks", "textless-ending"} if host == "gemini" else {"two-hooks"}
    assert {result.shape.kind for result in report.hooks[0].results if result.outcome != "pass"} == skipped


@pytest.mark.parametrize(
    ("name", "why"),
    [("untrusted", "is not trusted"), ("dropped_file", "drops the whole"), ("skipped_in_project", "--skip-trust")],
)
def test_a_sound_hook_that_its_host_never_runs_is_no_hook(project, name, why):
    report = probe(Project.at(project), ProbeOptions(hooks=(f"sample:{name}",), host=SAMPLES[name]["hosts"][0]))
    assert probe_conclusion(report).verdict == "no_hook"
    assert why in report.hooks[0].note
