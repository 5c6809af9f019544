"""The check in a tight loop beside DPM's real server."""

import gzip
import json
import subprocess
import threading
import time

from ralph_check.plans.dpm.reader import read_dpm
from tests.support import outside
from tests.support.dpm import restore


def test_none_of_three_hundred_writes_fails_and_no_reading_is_torn():
    command = [outside.node_for_dpm(), outside.peer("dpm") / "bin/dpm-mcp.js"]
    path = restore(
        gzip.decompress(outside.shared("data/dpm/real/schema24-head.sql.gz").read_bytes()).decode(), ".dpm/dpm.db"
    )
    first, replies, notes = next(iter(read_dpm(path).stories)), [], set()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def call(method, **params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline())

        def write():
            call(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"}
            )
            for n in range(300):
                replies.append(
                    call("tools/call", name="update_story", arguments={"id": first, "status_note": f"note {n}"})
                )
                time.sleep(0.002)

        writer = threading.Thread(target=write)
        writer.start()
        while writer.is_alive():
            plan = read_dpm(path)
            assert len(plan.stories) == 30
            notes.add(plan.stories[first].note)
    assert [reply for reply in replies if "error" in reply or reply["result"].get("isError")] == []
    assert len(replies) == 300
    assert len(notes) > 10
    assert read_dpm(path).stories[first].note == "note 299"
