import os
import re
import sys

import pytest

from tests.support import outside
from tests.support.commands import arm, cli, cli_json, commit_all, mark, stop, write, write_prd
from tests.support.dpm import Dpm
from tests.support.history import write_history
from tests.support.isolation import loopback_only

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
        "refused   !.  1",
        "stalled   .=  1",
        "Commits (1)",
        "overnight",
        "Still open (2)",
        "Only a person",
        "on the host",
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
    assert chart() == {"open": "1 -> 0", "marked": "1 -> 2", "passing": "0 -> 0"}
    write("built", "")
    stop()
    assert chart()["passing"] == "0 -> 2"


@pytest.mark.slow
def test_five_thousand_iterations(project):
    write_prd(12, done=9)
    write_history(project, 5000)
    assert len(cli_json("report", "--html", "../r.html")["iterations"]) == 5000
    assert len(cli("report").stdout.splitlines()) < 25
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
    grounds = set()
    for scheme in ("light", "dark"):
        for width in (360, 1280):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2
    assert page.locator("img, script, link, [src], [href]").count() == 0


@pytest.mark.client
def test_the_run_page_in_a_browser(project, page):
    write("prd.json", [{"id": "a", "title": HOSTILE}])
    write_history(project, 30, HOSTILE)
    cli("report", "--html", "r.html")
    page.goto((project / "r.html").as_uri())
    assert page.inner_text("h1") == "stop_stalled"
    assert "<img src=x" in page.inner_text("li")
    assert [page.locator(f".marks.{mark} span").count() for mark in ("refused", "resumed", "stalled", "verified")] == [
        4,
        1,
        2,
        9,
    ]
    whole, passing = (page.locator(f"svg.work path.{name}").bounding_box()["height"] for name in ("open", "passing"))
    assert whole > 100
    assert passing / whole == pytest.approx(9 / 12, abs=0.01)
    assert_fits_and_follows_the_theme(page)


@pytest.mark.client
def test_a_cell_of_the_probe_page_opens_on_its_evidence(project, page):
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
    assert page.locator("summary").all_inner_texts() == ["pass", "fail"]
    assert "onerror" not in page.inner_text("table")
    page.click("summary.fail")
    assert "<img src=x onerror" in page.inner_text("table")
    assert_fits_and_follows_the_theme(page)
