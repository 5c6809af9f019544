import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.plans.dpm.format import DPM
from ralph_check.plans.model import Scope
from ralph_check.plans.prd.format import PRD
from ralph_check.prompts.lint import lint_instructions
from ralph_check.prompts.loop_prompt import REQUEST_PHRASE, Brief, assemble
from ralph_check.prompts.plain import flatten
from ralph_check.vocabulary import LoopHook, ScopeMode
from tests.support.commands import cli, cli_json, write, write_prd
from tests.support.dpm import Dpm
from tests.support.snapshots import Text


def brief(mode, **changes):
    scope = Scope(
        ScopeMode(mode),
        "spec 02 Exporter" if mode == "spec" else "epic 02-01 Header",
        spec_id="01SPEC",
        epic_ids=["01EPIC"],
        story_filter=changes.pop("story_filter", ""),
    )
    words = {"epic": DPM, "spec": DPM, "prd": PRD}[mode].words(scope.mode) if mode != "request" else None
    phrase = words.phrase if words else REQUEST_PHRASE
    usual = Brief(scope, phrase, 50, "ralph-check check", "pytest", "prd.json", words, verify=["make check"])
    return usual._replace(hook=LoopHook.OURS, can_mark=mode == "prd")._replace(**changes)


BRIEFS = {
    **{mode: brief(mode) for mode in ("epic", "spec", "prd")},
    "request": brief("request", request="Fix `it`.\n\n- keep $HOME", verify=["make test"]),
    "every_clause": brief(
        "prd",
        story_filter="1-3",
        resumed=True,
        test_command=None,
        max_iterations=0,
        rules=["**Never** push."],
        signal="{phrase}",
        verify=[],
    ),
    "another_hook": brief("prd", hook=LoopHook.OTHER),
}


@pytest.mark.parametrize("name", BRIEFS)
def test_loop_prompt(name, snapshot):
    assert assemble(BRIEFS[name]) + "\n" == snapshot.use_extension(Text)


@pytest.mark.parametrize("arguments", [["story", "prompt"], ["run", "Fix it", "--dry-run"]], ids=["story", "request"])
def test_runner_prompt(arguments, snapshot):
    write_prd(done=1, baseContext="Python 3.", description="Exports tables.")
    write("progress.txt", "US-1 needed a fixture.\n")
    assert cli_json(*arguments, "--verify-command", "make test")["prompt"] + "\n" == snapshot.use_extension(Text)


@pytest.mark.parametrize(
    ("check", "skip"),
    [
        ("pytest --ralph-complete", "ralph-check skip"),
        ("uv run ralph-check check", "uv run ralph-check skip"),
        (".venv/bin/pytest --ralph-complete", ".venv/bin/ralph-check skip"),
        ("python -m pytest --ralph-complete", "python -m ralph_check skip"),
        ("make done", "ralph-check skip"),
    ],
)
def test_our_other_commands_start_as_the_check_command_does(check, skip):
    assert f"\nSkip command: {skip} ID" in assemble(brief("prd", check_command=check))


_HOSTILE = [
    "---",
    "\n",
    " ",
    "`",
    "```",
    "<promise>",
    "</promise>",
    "<",
    ">",
    "promise",
    "ALL_EPICS_COMPLETE",
    "# ",
    "- ",
    "1.",
    "**",
    "iteration: 7",
    "x" * 90,
    "\x1b",
    "\u2028",
    "_",
    "[a](b)",
]


@pytest.mark.slow
@given(st.lists(st.sampled_from(_HOSTILE) | st.text(max_size=3), max_size=30).map("".join))
def test_text_from_the_plan_breaks_no_rule_and_forges_no_promise(text):
    prompt = assemble(brief("epic", rules=[text])._replace(scope=Scope("epic", text)))
    assert lint_instructions(prompt) == []
    assert not re.search(r"(?m)^(---|iteration:)|`|\*\*|</?promise>", prompt)
    assert prompt.count("ALL_EPICS_COMPLETE") == 1


def test_flattening_keeps_names_and_comparisons():
    assert (
        flatten("## Rule\n- keep `__init__.py`, snake_case_name and a < b, *always*")
        == "Rule keep __init__.py, snake_case_name and a < b, always"
    )


def test_library_documents_and_settings_give_the_rules():
    plan = Dpm().story()
    for name, scope, archived, superseded in (
        ("a", "ralph", None, None),
        ("b", "do", None, None),
        ("c", "all", "x", None),
        ("d", "all", None, "x"),
    ):
        plan.add("document", name, "library", 1, None, name, "pending", None, archived).add(
            "library_scope", name, scope
        )
        plan.add("document_section", name, "Branch", f"Stay on **{name}**.", superseded)
    plan.save()
    write("ralph-check.toml", "rules = ['No new dependency.']")
    assert re.findall("Project rule: (.*)", cli("prompt").stdout) == ["Branch: Stay on a.", "No new dependency."]


@pytest.mark.slow
def test_a_request_is_linted_by_what_the_hook_would_do_to_it():
    codes = [
        cli("prompt", "--request", "a\n---\nb", *hook).returncode
        for hook in (["--hook", "sample:sound"], ["--hook", "sample:body_as_header"], [])
    ]
    assert codes == [0, 1, 1]


def test_a_template_fills_its_variables_once_and_refuses_an_unknown_one():
    write_prd(1, project="{{stories}}")
    assert (
        cli("story", "prompt", "-p", write("t.md", "{{ project }}: {{stories}}")).stdout
        == "{{stories}}: - US-1 Story 1 (open)\n"
    )
    document = cli_json("run", "-a", "touch ran", "-p", write("t.md", "\n{{nope}}"))
    assert document["exit"] == 2
    assert "{{nope}} on line 2" in document["action"]
    assert not os.path.exists("ran")
