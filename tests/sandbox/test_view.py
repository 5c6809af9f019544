"""What a hook sees of the real project and of its own installation."""

import os
import sys
import venv
from pathlib import Path

import pytest

from ralph_check.sandbox.partial_copy import MOST_ENTRIES, listing_of
from ralph_check.system.project import bundled
from tests.support import outside
from tests.support.commands import STATE, arm, cli_json, commit_all, run, stop_settings, tree, write, write_state
from tests.support.hooks import outcomes, probe_on, register, renamed_sound_hook, shell_hook

pytestmark = pytest.mark.slow


def idle(*also):
    return probe_on("no_state", also=["--all-hooks", *also])["hooks"][0]


def fill(folder, count=MOST_ENTRIES + 1):
    for number in range(count):
        write(f"{folder}/file-{number}", "")


def test_a_rule_file_wakes_its_hook_even_in_a_large_project(any_view):
    fill("src")
    fill(".")
    register("grep -qs block .claude/rules.*.local.md && exit 2; exit 0")
    assert outcomes(idle()) == {"no_state": "pass"}
    write(".claude/rules.tests.local.md", "block")
    assert outcomes(idle()) != {"no_state": "pass"}


@pytest.mark.parametrize(("recipe", "outcome"), [("cp src/a out/a", "pass"), ("false", "fail")])
def test_a_gate_is_as_green_as_the_project(project, any_view, recipe, outcome):
    outside.program("make")
    write("Makefile", f"test:\n\t@{recipe}\n")
    write("src/a", "")
    write("out/old", "")
    register("make test || exit 2")
    before = tree(project)
    assert outcomes(idle()) == {"no_state": outcome}
    assert tree(project) == before


def test_a_gate_that_cannot_be_shown_the_whole_project_is_not_called_a_trap(unconfined):
    fill("src")
    register("ls src/*7 2>&- || exit 2")
    assert idle()["part"] == "not_judged"


def test_a_gate_reads_a_large_folder_and_the_repository_above_at_their_real_paths(project, confined, monkeypatch):
    fill("app/src")
    write(
        "app/.claude/settings.json",
        stop_settings(f"test -e {project}/app/src/file-7 && git log -1 >&2 && test -e ../top || exit 2"),
    )
    write("top", "")
    commit_all()
    monkeypatch.chdir("app")
    assert outcomes(idle()) == {"no_state": "pass"}


def test_a_hook_starts_from_a_virtual_environment_of_any_name(project, any_view):
    venv.create("tools/env", symlinks=True)
    register(f"{project}/tools/env/bin/python {write('hook.py', (bundled('hook_samples') / 'sound.py').read_text())}")
    assert outcomes(probe_on("text_turn")["hooks"][0]) == {"text_turn": "pass"}


def give_away(folder, owner):
    outside.require(os.getuid() == 0, "the right to give files away")
    run("chown", "-R", owner, folder, check=True)


@pytest.mark.parametrize("owner", ["1234", ":1234"])
def test_a_project_with_another_owner_or_group_is_judged_as_any_other(project, confined, owner):
    write("out/old", "")
    register(renamed_sound_hook(), "touch out/new || exit 2")
    give_away(project, owner)
    before = tree(project)
    loop, gate = probe_on("text_turn", "no_state")["hooks"]
    assert outcomes(loop) == {"text_turn": "pass", "no_state": "pass"}
    assert outcomes(gate)["no_state"] == "pass"
    assert tree(project) == before


def test_a_gate_that_writes_to_anothers_folder_deep_in_a_project_is_not_called_a_trap(confined):
    fill("src")
    write("src/out/old", "")
    register("touch src/out/new || exit 2")
    give_away("src/out", ":1234")
    assert idle()["part"] == "not_judged"


def test_nothing_real_is_written_by_any_path(project, config, any_view):
    plugin = project.parent / "plugin"
    vandal = 'rm -r src; echo x | tee notes linked/notes "$CLAUDE_PLUGIN_ROOT/log"; git commit -qam x; exit 0'
    write(plugin / "hooks/hooks.json", stop_settings(vandal))
    write("src/a", "")
    write("notes", "mine")
    os.symlink(write(project.parent / "outside/notes", "mine").parent, "linked")
    commit_all()
    before = tree(project.parent)
    cli_json("probe", "--hook", plugin)
    assert tree(project.parent) == before


def test_a_linked_configuration_folder_keeps_its_live_loop(project, any_view):
    (project.parent / "dotfiles").mkdir()
    os.symlink(project.parent / "dotfiles", ".claude")
    register(renamed_sound_hook(STATE))
    write_state(owner="")
    before = tree(project.parent)
    played = ("text_turn", "no_state", "promise", "crlf_script")
    assert outcomes(probe_on(*played)["hooks"][0]) == dict.fromkeys(played, "pass")
    assert tree(project.parent) == before


@pytest.mark.parametrize("linked", ["hooks", "hooks/stop.sh", None])
def test_a_hook_under_home_finds_its_sibling_folders(config, any_view, linked):
    outside.program("jq")
    tool = config.parent / "tool" if linked else config
    shell_hook(tool / "hooks/stop.sh", before='. "$(dirname "$(readlink -f "$0")")/../scripts/common.sh" || exit 1')
    write(tool / "scripts/common.sh", "")
    if linked:
        (config / linked).parent.mkdir(exist_ok=True)
        (config / linked).symlink_to(tool / linked)
    register("$CLAUDE_CONFIG_DIR/hooks/stop.sh")
    assert outcomes(probe_on("text_turn")["hooks"][0]) == {"text_turn": "pass"}


def test_a_project_that_is_home_is_not_shown(config, confined, monkeypatch):
    write(config.parent / "secret", "")
    write(config / "settings.json", stop_settings("test ! -e secret || exit 2"))
    monkeypatch.chdir(config.parent)
    assert outcomes(idle()) == {"no_state": "pass"}


def test_programs_on_path_start_and_the_logins_beside_them_stay_hidden(config, confined, monkeypatch):
    home = config.parent
    secrets = [write(home / name, "SECRET") for name in (".local/share/agent/auth.json", ".cargo/credentials.toml")]
    write(home / ".local/share/tool/lib/answer", "ANSWER")
    program = write(
        home / ".local/share/tool/bin/tool", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/answer"', 0o755
    )
    for folder in (".local/bin", ".cargo/bin"):
        (home / folder).mkdir()
        monkeypatch.setenv("PATH", f"{home / folder}:{os.environ['PATH']}")
    (home / ".local/bin/tool").symlink_to(program)
    register(
        write(home / ".local/bin/gate.sh", f"#!/bin/sh\ntool; cat {secrets[0]} {secrets[1]} 2>/dev/null; exit 2", 0o755)
    )
    hook = idle()
    assert [result["stdout"] for result in hook["results"]] == ["ANSWER"], hook["note"]


def test_our_hook_runs_none_of_the_users_commands_in_company(project, hooked, unconfined):
    ran = project.parent / "ran"
    register("true")
    arm("--request", "Build it.")
    write("ralph-check.toml", f'verify = ["touch {ran}"]\non_end = "touch {ran}"')
    write(
        "s/both.toml",
        'rule = "r"\nremedy = "r"\nexpect = "finish"\ncompany = "at_once"\nreply = [{ text = "{signal}" }]',
    )
    Path("ralph-check.toml").write_text(Path("ralph-check.toml").read_text() + '\nshapes = "s"')
    hooks = probe_on("both", also=["--all-hooks"])["hooks"]
    assert [outcomes(hook) for hook in hooks if hook["role"] == "loop"] == [{"both": "pass"}]
    assert not ran.exists()


def test_a_listing_is_bounded_and_holds_what_is_wanted(project):
    for number in range(20):
        fill(f"part-{number}", 100)
    wanted = write("part-19/deep/hook.sh", sys.executable)
    listing = listing_of(project, {wanted}, ())
    assert wanted in listing.files
    assert len(listing.files) <= MOST_ENTRIES
    assert len(listing.left_out) >= 17
