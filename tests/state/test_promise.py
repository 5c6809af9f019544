import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts.claude.transcript import turn_gives_promise, turn_texts
from ralph_check.state.promise import gives_promise
from tests.support import outside
from tests.support.commands import write

TAG = "<promise>ALL DONE</promise>"


@pytest.mark.parametrize(
    "text",
    [
        TAG,
        f"Tests pass.\n{TAG}\nBye.",
        f"41 tests pass. {TAG}",
        f"{TAG} 41 tests pass.",
        f"**{TAG}**",
        f"`pytest` passes: {TAG}",
        f"```\nlog\n```\n{TAG}",
        f"Done.\r\n{TAG}\r\n",
        "<promise>\n ALL   DONE\n</promise>",
        f"<promise>NO</promise> {TAG}",
    ],
)
def test_a_promise(text):
    assert gives_promise(text, "ALL  DONE")


@pytest.mark.parametrize(
    "text",
    [
        "ALL DONE",
        f"I will not write {TAG} yet",
        f"I will not write {TAG}.",
        f"`{TAG}`",
        f"Write `{TAG}`",
        f"```\n{TAG}\n```",
        f"~~~text\n{TAG}",
        f"````\n```\n{TAG}\n```\n````",
        f"Like so:\n\n    {TAG}",
        "<promise>all done</promise>",
        "<promise>ALL DONE NOW</promise>",
        "<promise>ALL DONE",
    ],
)
def test_not_a_promise(text):
    assert not gives_promise(text, "ALL DONE")


def test_the_bare_phrase_counts_only_alone_on_a_line():
    assert gives_promise("Tests pass.\nALL DONE", "ALL DONE", bare_counts=True)
    assert not gives_promise("Not ALL DONE yet", "ALL DONE", bare_counts=True)
    assert not gives_promise("<promise></promise>", "")


@given(st.text(st.characters(exclude_characters="`~")))
def test_a_tag_on_its_own_line_counts_after_any_prose(text):
    assert gives_promise(f"{text}\n{TAG}", "ALL DONE")
    assert not gives_promise(f"{text.replace('ALL', '')}\n```\n{TAG}\n```", "ALL DONE")


def record(kind, text, **fields):
    return {"type": kind, "message": {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}, **fields}


def promised(records, last_message=None):
    path = write("t.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    return turn_gives_promise({"transcript_path": str(path), "last_assistant_message": last_message}, "ALL DONE", False)


@pytest.mark.parametrize(
    ("after", "counts"),
    [
        ([], True),
        ([record("user", "No visible output.", isMeta=True)], True),
        ([record("user", "Stop hook feedback:\nGo on", isMeta=True)], False),
        ([record("user", "A new task")], False),
        ([{"type": "system", "subtype": "stop_hook_summary"}], False),
    ],
)
def test_only_this_turn_counts(after, counts):
    assert promised([record("assistant", TAG), *after]) == counts


def test_a_lagging_transcript_is_not_taken_for_this_turn():
    assert not promised([record("assistant", TAG)], last_message="A later reply.")


def test_blobs_and_subagents_do_not_count():
    assert not promised([record("api-request-blob", TAG), record("assistant", TAG, isSidechain=True)])


def test_the_recorded_stops():
    found = set()
    for path in (outside.RECORDINGS / "stops").glob("*.payload.json"):
        name, payload = path.name.removesuffix(".payload.json"), json.loads(path.read_text())
        payload["transcript_path"] = str(path.with_name(f"{name}.transcript.jsonl"))
        found |= (
            {name} if payload["hook_event_name"] == "Stop" and turn_gives_promise(payload, "DONE", False) else set()
        )
    assert found == {"several-text-blocks", "max-tokens-recovered"}


_KEYS = st.sampled_from(["type", "message", "content", "text", "isMeta", "stop_reason"])
_LEAVES = st.sampled_from(["assistant", "user", "text", "end_turn", None, 1])
_JSON = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner), max_leaves=8)


@given(st.lists(_JSON.map(lambda value: json.dumps(value).encode()) | st.binary(max_size=20), max_size=4))
def test_any_junk_before_a_reply_leaves_it_readable(lines):
    tail = b"\n".join([*lines, json.dumps(record("assistant", "hello")).encode()])
    assert turn_texts(tail, "")[0] == "hello"
