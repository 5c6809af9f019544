"""The report as markdown, read back by a CommonMark parser with GitHub's tables."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_check.reports.texts.report_markdown import plain
from ralph_check.system.text import one_line
from tests.support.agents import run
from tests.support.commands import cli, write, write_prd
from tests.support.history import write_history

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
JOINER = "\u2060"
HOSTILE = "</details><img src=x> | `a` **b** [c](d) ![e](f) @octocat fixes #1 GH-2 www.x.io https://x.io :smile: $x$"
FAILING = ("--verify-command", "cat output; false")
FOLDING = ("details", "summary")
TABLE = ("table", "thead", "tbody", "tr", "th", "td")
_SCRAPS = [*"\\`*_[]()<>|~&$!#-+=.:@ \n\t", "1", "a", "&amp;", "<b>", "---", "www.", "```", "    "]


@given(st.lists(st.sampled_from(_SCRAPS), max_size=12).map("".join).filter(str.strip))
def test_any_text_stays_text_in_a_paragraph_a_list_and_a_table(text):
    for layout in ("{}", "- {}", "| {} |\n|---|"):
        (inline,) = (token for token in MARKDOWN.parse(layout.format(plain(text))) if token.type == "inline")
        assert {child.type for child in inline.children} == {"text"}
        assert "".join(child.content for child in inline.children).replace(JOINER, "") == one_line(text)


@pytest.mark.slow
def test_a_plans_text_and_an_agents_make_no_markup_mention_or_link():
    write("prd.json", [{"id": "a", "title": HOSTILE, "criteria": [HOSTILE]}])
    write("said", HOSTILE)
    write("output", "````\n</details>\n# Heading\n")
    run('cat said; sed s/criteria/passes\\":true,\\"criteria/ prd.json > p; mv p prd.json', "-i", "1", *FAILING)
    cli("report", "--markdown", "r.md")
    page = MARKDOWN.render(Path("r.md").read_text())
    assert "# Heading" in page
    assert set(re.findall(r"<(\w+)", page)) <= {"h2", "h3", "p", "code", "pre", "strong", "ul", "li", *FOLDING, *TABLE}
    assert page.count("<details>") == page.count("</details>") == 2
    assert not re.search(r"@octocat|#1|GH-2|www\.|https://|:smile:", page)
    assert page.count("<td>") == page.count("<th>")


@pytest.mark.slow
def test_a_long_run_fits_in_a_pull_request(project):
    write_prd(3000)
    write_history(project, 5000)
    cli("report", "--markdown", "r.md")
    text = Path("r.md").read_text()
    assert len(text) < 65_536
    assert "more, which `ralph-check report -v` lists" in text
