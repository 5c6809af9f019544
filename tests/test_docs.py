import re
import tomllib

import click
import pytest

from ralph_check.cli.main import commands
from ralph_check.option_table import MODES, OPTIONS
from ralph_check.prompts.story_prompt import VARIABLES
from ralph_check.system.project import bundled
from ralph_check.system.settings import Settings, load_settings
from ralph_check.vocabulary import Ending
from tests.support import catalogue, command_reference
from tests.support.commands import last_line, run, run_pytest, write
from tests.support.manual import PAGES, block_with, blocks, page
from tests.support.outside import REPOSITORY


def test_the_catalogue_of_shapes_is_current():
    assert page("docs/shapes.md") == catalogue.catalogue()


def test_the_command_reference_is_current():
    assert page("docs/commands.md") == command_reference.command_reference()


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", PAGES[path.resolve()])
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (path.parent / file if file else path, anchor)
        for path, text in PAGES.items()
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
    ]
    assert len(links) > 12
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path, anchor) for path, anchor in links if anchor and anchor not in anchors(path)] == []


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES if f"{path.name})" not in page("README.md")] == ["README.md"]


def test_every_setting_and_template_variable_is_documented():
    assert [name for name in Settings._fields if f"`{name}`" not in page("docs/settings.md")] == []
    assert [name for name in VARIABLES if f"`{name}`" not in page("docs/runner.md")] == []


def test_the_changelog_begins_with_this_version():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"(?m)^## (.*)", page("CHANGELOG.md"))[1] == version


def test_the_example_settings_load(project):
    write("ralph-check.toml", block_with("[runs.nightly]", "docs/settings.md"))
    assert load_settings(project).runs


def test_every_flag_in_a_documented_command_exists():
    context = click.Context(commands)
    under_pytest = {f"--ralph-{name}" for name in (*MODES, *OPTIONS, "json")}
    for text in PAGES.values():
        assert set(re.findall(r"--ralph-[a-z-]{2,}", text)) <= under_pytest
    for script in (text for path in PAGES for language, text in blocks(path) if language == "sh"):
        for name, rest in re.findall(r"(?m)^ralph-check (?!story)([a-z-]+)(.*)", script):
            known = {flag for option in commands.get_command(context, name).params for flag in option.opts}
            assert set(re.findall(r"--[a-z-]+", re.sub(r"'.*?'|#.*", "", rest))) <= known


def test_troubleshooting_quotes_real_messages_and_covers_every_ending():
    text = page("docs/troubleshooting.md")
    source = "".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "ralph_check").rglob("*.py"))
    quoted = re.findall(r'(?m)^\| "(.*?)" \|', text)
    assert len(quoted) > 10
    assert [words for words in quoted if words not in source] == []
    assert [ending for ending in Ending if f"`{ending}`" not in text] == [Ending.CANCELLED]


def assert_shows(output, shown):
    """`...` stands for anything, and times and the widths of columns vary."""

    def steady(text):
        return re.sub(" +", " ", re.sub(r"\b[\d.]+ s\b", "TIME", text))

    rest = steady(output)
    for part in re.split(r"\s*\.\.\.\s*", steady(shown)):
        assert part in rest
        rest = rest[rest.index(part) + len(part) :]


@pytest.mark.slow
def test_the_tutorial_runs_as_it_is_printed_and_gives_the_readmes_output(project):
    steps = blocks("docs/tutorial.md")
    script = "".join(text if language == "sh" else "echo NEXT-OUTPUT\n" for language, text in steps)
    done = run("sh", "-c", script)
    assert done.stderr == ""
    shown = [text for language, text in steps if language == "text"]
    for output, text in zip(done.stdout.split("NEXT-OUTPUT\n")[:-1], shown, strict=True):
        assert_shows(output, text)
    assert "Can I merge this?" in (project / "report.html").read_text()
    for command in ("$ ralph-check check\n", "$ ralph-check review\n"):
        assert_shows(done.stdout, block_with(command).removeprefix(command))


@pytest.mark.slow
def test_the_example_for_a_hooks_author_passes_for_a_sound_hook():
    command = f"python {bundled('hook_samples')}/sound.py"
    write("my-plugin/hooks/hooks.json", {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})
    write("test_hook.py", block_with("ralph_shape", "docs/writing-a-hook.md"))
    done = run_pytest("-q", "-k", "tool")
    assert done.returncode == 0, done.stdout
    assert int(re.match(r"(\d+) passed", last_line(done))[1]) > 2
