import os
import re
import sys

import pytest

from tests.support import night, outside
from tests.support.branches import finish, start_branch
from tests.support.commands import arm, cli, cli_json, commit_all, mark, stop, write, write_prd
from tests.support.dpm import Dpm
from tests.support.history import write_history
from tests.support.isolation import loopback_only
from tests.support.scripts import build

HOSTILE = "<img src=x onerror=alert(1)></li><script>document.title='x'</script>\x1b]0;title\x07" + "w" * 200


@pytest.mark.slow
def test_the_report_opens_with_the_ending_and_lists_the_rest(hooked):
    plan = Dpm().story().story("complete", False, ["target"], text="It runs on the host.")
    plan.save()
    commit_all("before")
    arm("--max-iterations", "2")
    write("a.py", "2")
    commit_all(f"overnight {HOSTILE}")
    stop("<promise>ALL_EPICS_COMPLETE</promise>")
    stop()
    text = cli("report").stdout
    order = [
        "max_iterations: the cap",
        "Can I merge this? No: the run ended",
        "Needs a person",
        "on the host",
        "Story  ",
        "refused   !.  1",
        "stalled   .=  1",
        "Still open",
        "Commits\n",
        "overnight",
    ]
    assert [text.index(each) for each in order] == sorted(text.index(each) for each in order)
    assert text.startswith(order[0])
    assert "\x1b" not in text


@pytest.mark.slow
def test_the_chart_keeps_marked_work_apart_from_verified_work(hooked):
    def chart():
        return dict(re.findall(r"(?m)^  (open|marked|passing) .*  (\d -> \d)$", cli("report").stdout))

    write_prd()
    arm("--verify-command", "test -e built")
    mark(1)
    stop()
    mark(2)
    stop()
    assert chart() == {"open": "1 -> 0", "marked": "1 -> 2"}
    write("built", "")
    stop()
    assert chart()["passing"] == "0 -> 2"


@pytest.mark.slow
def test_five_thousand_iterations(project):
    write_prd(12, done=9)
    write_history(project, 5000)
    assert len(cli_json("report", "--html", "../r.html")["iterations"]) == 5000
    assert len(cli("report").stdout.splitlines()) < 40
    assert len(cli("status").stdout.splitlines()) < 10


def test_no_run_is_no_report():
    assert cli("report").returncode == 2
    assert cli_json("status")["verdict"] == "no_run"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with loopback_only(), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=outside.program("chromium"))
        yield browser.new_page(bypass_csp=True)
        browser.close()


def assert_fits_and_follows_the_theme(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    grounds = set()
    for scheme in ("light", "dark"):
        for width in (360, 1280):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2
    assert page.locator("img, script, link, [src], [href]:not([href^='#'])").count() == 0


@pytest.mark.client
def test_the_run_page_in_a_browser(project, page):
    night.write_project([HOSTILE, *night.TITLES[1:]])
    cli(*night.arguments())
    cli("report", "--html", "../r.html")
    page.goto((project.parent / "r.html").as_uri())
    assert page.inner_text("h1") == "stop_stalled"
    assert page.locator("h2").all_inner_texts()[:2] == ["Needs a person", "The agent's last words"]
    assert "<img src=x" in page.inner_text("table")
    assert page.locator("li.opens del").all_inner_texts()[-1].strip() == 'assert slug("A B") == "a b"'
    assert "AssertionError" not in page.locator("li.opens > details[open] > div").first.inner_text()
    assert not page.locator("li.opens pre").first.is_visible()
    assert page.inner_text(".y-ticks").split() == list("012345")
    assert page.inner_text(".x-ticks").split() == list("123456")
    whole, *done = (page.locator(f"path.{name}").bounding_box()["height"] for name in ("open", "passing", "tested"))
    assert [height / whole for height in done] == pytest.approx([3 / 5, 1 / 5], abs=0.01)
    assert_fits_and_follows_the_theme(page)


@pytest.mark.client
def test_the_page_of_a_branch_with_200_stories(project, page):
    start_branch(200)
    finish(200, "work\n\nThe rest comes later.", f"{build('f')}; echo '# TODO: finish' >> lib.sh")
    write("wide.sh", f"x='{'y' * 2000}'\n" * 2000)
    mark(*range(200))
    commit_all()
    cli("review", "--html", "../r.html")
    assert (project.parent / "r.html").stat().st_size < 3_000_000
    page.goto((project.parent / "r.html").as_uri())
    stories = page.locator(".story")
    assert (stories.count(), page.locator(".story > details[open]").count()) == (200, 3)
    first = stories.first.inner_text()
    parts = ["US-200 Story 200", "Thing 200 works", "comes later", "tests/f_test.sh added", "ralph-check accept US-200"]
    assert sorted(parts, key=first.index) == parts
    assert "# TODO" in stories.first.locator("ins:has(+ .note) .c").inner_text()
    page.get_by_role("link", name="US-77 Story 77", exact=True).click()
    assert page.get_by_text("ralph-check accept US-77", exact=True).is_visible()
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.client
def test_a_long_runs_chart_points_out_its_events(project, page):
    write_prd(12, done=9)
    write_history(project, 30)
    cli("report", "--html", "r.html")
    page.goto((project / "r.html").as_uri())
    assert [page.locator(f".marks.{mark} span").count() for mark in ("refused", "resumed", "stalled")] == [4, 1, 2]
    assert page.locator(".y-title").all_inner_texts() == ["Stories", "Cost"]
    assert_fits_and_follows_the_theme(page)


@pytest.mark.client
def test_the_probe_page_opens_on_what_decides_and_folds_the_rest(project, page):
    hook = write("h.py", f"import sys; sys.exit({HOSTILE!r})")
    cli(
        "probe",
        "--hook",
        hook,
        "--hook",
        "sample:sound",
        "--shape",
        "command_starts",
        "--html",
        "p.html",
        env={"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"},
    )
    page.goto((project / "p.html").as_uri())
    assert page.locator("h2").first.inner_text() == "h.py: command_starts"
    assert "Remedy" in page.inner_text(".decides")
    assert page.locator("summary:visible").all_inner_texts() == ["fail command_starts", "1 shape passed"]
    assert "Stderr" not in page.inner_text(".decides")
    page.click(".decides summary")
    assert "<img src=x onerror" in page.inner_text(".decides pre:below(:text('Stderr'))")
    assert_fits_and_follows_the_theme(page)
