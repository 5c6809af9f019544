import re

import click

from ralph_check.cli.main import commands
from ralph_check.option_table import MODES, OPTIONS
from ralph_check.prompts.story_prompt import VARIABLES
from ralph_check.system.settings import Settings, load_settings
from tests.support import catalogue
from tests.support.commands import write
from tests.support.outside import REPOSITORY

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
}


def page(name):
    return PAGES[REPOSITORY / "docs" / name]


def test_the_catalogue_of_shapes_is_current():
    assert page("shapes.md") == catalogue.catalogue()


def test_every_link_leads_somewhere():
    links = [path.parent / link for path, text in PAGES.items() for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert len(links) > 12
    assert [link for link in links if not link.exists()] == []


def test_every_setting_and_template_variable_is_documented():
    assert [name for name in Settings._fields if f"`{name}`" not in page("settings.md")] == []
    assert [name for name in VARIABLES if f"`{name}`" not in page("runner.md")] == []


def test_the_example_settings_load(project):
    write("ralph-check.toml", re.search(r"(?s)```toml\n(.*?)```", page("settings.md"))[1])
    assert load_settings(project).runs


def test_every_flag_in_a_documented_command_exists():
    context = click.Context(commands)
    under_pytest = {f"--ralph-{name}" for name in (*MODES, *OPTIONS, "json")}
    for text in PAGES.values():
        assert set(re.findall(r"--ralph-[a-z-]{2,}", text)) <= under_pytest
        for name, rest in re.findall(r"(?m)^ralph-check (?!story)([a-z-]+)(.*)", text):
            known = {flag for option in commands.get_command(context, name).params for flag in option.opts}
            assert set(re.findall(r"--[a-z-]+", re.sub(r"'.*?'|#.*", "", rest))) <= known
