"""Usage limits, outages and billing errors are no story's fault."""

import json
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts.agents.faults import fault_in
from ralph_check.hosts.agents.output import AgentResult, Reader
from ralph_check.hosts.agents.reset_times import reset_time
from ralph_check.runner.attempts.waits import Wait
from ralph_check.system.process import Finished
from tests.support.agents import BUILD, once, run, story_log
from tests.support.commands import cli, cli_json, commit_all, marks, write, write_prd

NOW = datetime.fromisoformat("2026-12-30T22:10:00+00:00").timestamp()


@pytest.mark.parametrize(
    ("said", "moment"),
    [
        ("You've hit your limit · resets 3am (Europe/London)", "2026-12-31T03:00Z"),
        ("You've hit your session limit · resets 6:30pm (America/New_York)", "2026-12-30T23:30Z"),
        ("You've hit your weekly limit · resets Jan 2, 9am (UTC)", "2027-01-02T09:00Z"),
        ("5-hour limit reached ∙ resets 10pm (UTC)", "2026-12-30T22:00Z"),
        ("Claude AI usage limit reached|1798675200", "2026-12-31T00:00Z"),
        ("You\u2019ve hit your usage limit. Try again at Jan 3rd, 2027 1:05 PM (UTC).", "2027-01-03T13:05Z"),
        ("You've hit your usage limit. Try again in 2 days 1 hour 5 minutes.", "2027-01-01T23:15Z"),
        ("Rate limit reached. Please try again in 1m30s.", "2026-12-30T22:11:30Z"),
        ("usage limit reached, resets at 2026-12-31T01:00:00+01:00", "2026-12-31T00:00Z"),
    ],
)
def test_a_reset_time_is_read(said, moment):
    assert fault_in(0, said) == "rate_limit"
    assert reset_time(said, NOW) == datetime.fromisoformat(moment).timestamp()


@pytest.mark.parametrize(
    ("page", "fault"),
    [("https://ai.google.dev/gemini-api/docs/rate-limits", "rate_limit"), ("https://platform.openai.com", "billing")],
)
def test_the_same_words_on_a_quota_mean_a_wait_from_gemini_and_a_stop_from_openai(page, fault):
    assert fault_in(429, f"You exceeded your current quota, please check your plan. See {page}.") == fault


@given(
    st.integers(0, 400 * 86400),
    st.integers(1, 22 * 60),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "Pacific/Auckland"]),
)
def test_a_time_of_day_is_the_next_such_time_in_its_zone(offset, minutes, zone):
    now = NOW + offset // 60 * 60
    shown = datetime.fromtimestamp(now + minutes * 60, ZoneInfo(zone))
    found = reset_time(f"resets {shown:%I:%M%p} ({zone})".replace("AM", "am"), now)
    assert f"{datetime.fromtimestamp(found, ZoneInfo(zone)):%F %R}" == f"{shown:%F %R}"


@given(
    st.sampled_from(["resets ", "try again at ", "try again in "]), st.text("0123456789:.- apmhdJanTZ,()/", max_size=30)
)
def test_any_words_give_a_time_or_none(lead, rest):
    assert isinstance(reset_time(lead + rest, NOW), float | None)


def test_a_known_reset_is_waited_for_however_far_off_unless_the_user_has_set_a_bound():
    limited = AgentResult(resets_at=time.time() + 3 * 86400)
    assert Wait().after(limited, None).until > limited.resets_at
    assert Wait().after(limited, 3600) is None


def test_pauses_with_no_reset_time_double_and_outlast_five_hours():
    waits = [Wait()]
    while wait := waits[-1].after(AgentResult(), None):
        waits.append(wait)
    assert [each.blind_pause for each in waits[1:4]] == [5, 10, 20]
    assert waits[-1].waited == 6 * 3600


@pytest.mark.slow
@pytest.mark.parametrize("mode", [[], ["--parallel", "2"]])
@pytest.mark.parametrize("code", [0, 1])
def test_a_script_that_prints_a_limit_is_called_again_once_it_lifts(project, mode, code):
    write_prd(1)
    commit_all()
    reset = project.parent / "reset"
    limited = f'echo $(($(date +%s) + 2)) > {reset}; echo "Claude AI usage limit reached|$(cat {reset})"; exit {code}'
    agent = f"{once(limited, 'US-1')}; [ $(date +%s) -ge $(cat {reset}) ] && {{ {BUILD}; }}"
    done = cli("run", "-a", agent, *mode)
    assert "rate limited until 20" in done.stdout + done.stderr
    assert story_log(cli_json("status")) == [("US-1", True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "said", ["API Error: 529 overloaded", "ERROR: Selected model is at capacity.", "API Error: Connection error."]
)
def test_an_outage_spends_no_iteration_and_no_attempt(said):
    write_prd()
    write("ralph-check.toml", "rate_limit_wait = 0.3")
    document = run(f"{once(f'echo {said} >&2; exit 1')}; {BUILD}", "--stuck-threshold", "1", "-i", "2")
    assert story_log(document) == [("US-1", True), ("US-2", True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "arguments", "ending"),
    [("", ["--max-time", "1"], "max_time"), ("rate_limit_wait = 60", [], "stop_error")],
)
def test_a_wait_is_within_the_time_budget_and_the_users_bound(settings, arguments, ending):
    write_prd()
    write("ralph-check.toml", settings)
    document = run("echo 'You have hit your limit. Try again in 5 hours.'; exit 1", *arguments)
    assert document["ending"] == ending
    assert document["iteration"] == 0


@pytest.mark.parametrize(
    "said",
    [
        "Credit balance is too low",
        "Quota exceeded. Check your plan and billing details.",
        json.dumps({"type": "error", "error": {"name": "APIError", "data": {"statusCode": 402}}}),
    ],
)
def test_a_billing_error_stops_at_once_and_can_be_resumed(said):
    write_prd()
    stopped = run(f"""{once(f"cat {write('../said', said)}; exit 1")}; {BUILD}""")
    assert stopped["ending"] == "stop_error"
    assert stopped["iteration"] == 1
    assert "resume" in stopped["action"]
    assert story_log(cli_json("resume")) == [("US-1", True), ("US-2", True)]


def fault_of_script(printed, code=1):
    reader = Reader(lambda _: None)
    reader.feed(printed.encode())
    return reader.result(Finished(code, printed, "", False, 0)).fault


CLIENTS_WORDS = {
    "You've hit your monthly spend limit": "billing",
    "You're out of usage credits. Run /usage-credits to continue.": "billing",
    "Your org is out of usage · contact your admin": "billing",
    "Your usage allocation has been disabled by your admin": "billing",
    "Your workspace is out of credits. Add credits to continue.": "billing",
    "You hit your spend cap set in your workspace.": "billing",
    "You're out of usage credits · resets in 2 hours": "rate_limit",
    "You\u2019ve hit your usage limit.": "rate_limit",
    "You've reached your Opus limit for this week.": "rate_limit",
    "TerminalQuotaError: You have exhausted your daily quota on this model.": "rate_limit",
    "[API Error: You have exhausted your capacity on this model. Your quota will reset after 3h2m1s.]": "rate_limit",
    "API Error: Request rejected (429) · mock error": "rate_limit",
    "litellm.RateLimitError: AnthropicException": "rate_limit",
    "Not logged in · Please run /login": "login",
    "API Error: 529 Overloaded": "outage",
}


@pytest.mark.parametrize("said", CLIENTS_WORDS)
@pytest.mark.parametrize(
    ("wrapping", "code"),
    [
        ("Working on it.\n{}\n", 0),
        ("\x1b[31m{}\x1b[0m\r\n", 1),
        ("2026-12-30 22:10:01 [agent] ERROR: {}\n" + "    at retry (cli.js:12)\n" * 12 + "the agent exited 1\n", 1),
    ],
)
def test_a_clients_words_are_known_behind_a_script(said, wrapping, code):
    assert fault_of_script(wrapping.format(said), code) == CLIENTS_WORDS[said]


@pytest.mark.parametrize(
    "said",
    [
        "I could not finish the rate limit middleware",
        "Rate limit middleware: 2 tests fail",
        "FAILED test_api.py::test_burst - AssertionError: 429 Too Many Requests",
        "Rate limit exceeded.\n1 failed, 4 passed",
        "The page should say: You've hit your usage limit. Try again in 5 hours.",
        "E   assert 'out of credits' in response.text",
        "Expected 401 Unauthorized for a user who is not logged in",
        "Not logged in users still see the page",
    ],
)
def test_talk_of_limits_is_an_ordinary_failure(said):
    assert fault_of_script(said) == "error"
    assert fault_of_script(said, code=0) is None


def test_a_bare_limit_counts_as_the_last_words_of_a_script_that_fails():
    assert fault_of_script("Error: 429 Too Many Requests") == "rate_limit"
    assert fault_of_script("Error: 429 Too Many Requests", code=0) is None


def test_a_result_that_a_script_passes_on_is_read_whatever_key_it_begins_with():
    event = {"duration_api_ms": 90, "type": "result", "is_error": True, "api_error_status": 429}
    assert fault_of_script(json.dumps(event) + "\n", code=0) == "rate_limit"


def test_a_story_about_rate_limits_is_no_rate_limit():
    write_prd()
    assert run(f"echo 'Added a rate limit: try again in 5 hours'; {BUILD}")["ending"] == "complete"


@pytest.mark.slow
def test_an_agent_that_hangs_after_its_result_is_ended_and_its_work_counts(project):
    write_prd(1)
    result = json.dumps({"type": "result", "subtype": "success", "usage": {"output_tokens": 5}})
    hanging = write(project.parent / "bin/claude", f"#!/bin/sh\n{BUILD}\necho '{result}'\nsleep 792\n", 0o755)
    document = run(str(hanging))
    assert document["iterations"][0]["issues"] == []
    assert marks() == [True]
    assert Path("US-1.txt").exists()
