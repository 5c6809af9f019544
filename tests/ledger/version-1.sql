-- A run and its resumption, as format version 1 stores them. Never edit this: add a file for each later version.
BEGIN TRANSACTION;
CREATE TABLE iterations (
            run_id TEXT NOT NULL REFERENCES runs (id),
            number INTEGER NOT NULL,
            at REAL NOT NULL,
            verdict TEXT NOT NULL,
            counts TEXT NOT NULL,
            commit_id TEXT NOT NULL,
            tree TEXT NOT NULL,
            closing INTEGER NOT NULL,
            details TEXT NOT NULL,
            PRIMARY KEY (run_id, number)
        );
INSERT INTO "iterations" VALUES('ad9003e5fcf3',1,1.79818271186629247667e+09,'work','{"stories": 2, "stories_done": 0, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','e15529de1f6d',1,'{"refused": false, "waiting": false, "verified": false, "drift": [], "story": "US-1", "passed": false, "score": 0.5, "issues": ["the agent did not mark the story done"], "tokens": null, "cost": null, "seconds": 0.039780193000297004}');
INSERT INTO "iterations" VALUES('ad9003e5fcf3',2,1.79818271208374953276e+09,'work','{"stories": 2, "stories_done": 1, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','e21023380477',1,'{"refused": false, "waiting": false, "verified": true, "drift": [], "story": "US-1", "passed": true, "score": 1.0, "issues": [], "tokens": null, "cost": null, "seconds": 0.1967423370006145}');
INSERT INTO "iterations" VALUES('225c56aba3d5',3,1.79818271250586557384e+09,'complete','{"stories": 2, "stories_done": 2, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','7b1b9001f9ef',1,'{"refused": false, "waiting": false, "verified": true, "drift": [], "story": "US-2", "passed": true, "score": 1.0, "issues": [], "tokens": null, "cost": null, "seconds": 0.18037298299987015}');
CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            session_id TEXT NOT NULL,
            predecessor TEXT UNIQUE REFERENCES runs (id),
            terms TEXT NOT NULL,
            baseline TEXT NOT NULL,
            started_at REAL NOT NULL,
            updated_at REAL NOT NULL,
            ending TEXT,
            reason TEXT NOT NULL,
            interruption TEXT NOT NULL,
            checkpoint TEXT NOT NULL
        );
INSERT INTO "runs" VALUES('ad9003e5fcf3','runner','',NULL,'{"scope": {"mode": "prd", "description": "every story", "spec_id": "", "epic_ids": [], "story_filter": "", "story_ids": []}, "plan_kind": "prd", "plan_path": "prd.json", "request": "", "phrase": "", "verify": ["true"], "verify_timeout": 600.0, "max_iterations": 2, "stall_after": 3, "on_end": null, "state_file": "", "hooks": [], "pausable": true, "runner": {"agent": "test -f up && ralph-check mark-complete $RALPH_CHECK_STORY; touch up", "max_iterations": 2, "max_tokens": 0, "max_cost": 0, "max_time": 0, "timeout": 3600, "keep_going": false, "prompt": null, "progress": "progress.txt", "auto_commit": false, "stuck_threshold": 5, "context_size": 0, "parallel": 1}}','{"stories": {"US-1": {"ref": "US-1", "title": "Story 1", "open": true, "criteria": [["", "Thing 1 works", 0, 0]]}, "US-2": {"ref": "US-2", "title": "Story 2", "open": true, "criteria": [["", "Thing 2 works", 0, 0]]}}, "untraced": {}, "tests": {}, "verify_setting": [], "head": ""}',1.79818271181496930127e+09,1.79818271209444880483e+09,'max_iterations','the budget of 2 iterations is used up; resume with a higher --max-iterations','','{"family": "4a97e6", "iteration": 2, "tokens": null, "cost": null, "seconds": 0.27774037000017415, "flying": [], "done": ["US-1"], "failures": {"US-1": 1}, "last_failure": {}, "not_ours": [], "before_merge": {}, "closed": false}');
INSERT INTO "runs" VALUES('225c56aba3d5','runner','','ad9003e5fcf3','{"scope": {"mode": "prd", "description": "every story", "spec_id": "", "epic_ids": [], "story_filter": "", "story_ids": []}, "plan_kind": "prd", "plan_path": "prd.json", "request": "", "phrase": "", "verify": ["true"], "verify_timeout": 600.0, "max_iterations": 5, "stall_after": 3, "on_end": null, "state_file": "", "hooks": [], "pausable": true, "runner": {"agent": "test -f up && ralph-check mark-complete $RALPH_CHECK_STORY; touch up", "max_iterations": 5, "max_tokens": 0, "max_cost": 0, "max_time": 0, "timeout": 3600, "keep_going": false, "prompt": null, "progress": "progress.txt", "auto_commit": false, "stuck_threshold": 5, "context_size": 0, "parallel": 1}}','{"stories": {"US-1": {"ref": "US-1", "title": "Story 1", "open": true, "criteria": [["", "Thing 1 works", 0, 0]]}, "US-2": {"ref": "US-2", "title": "Story 2", "open": true, "criteria": [["", "Thing 2 works", 0, 0]]}}, "untraced": {}, "tests": {}, "verify_setting": [], "head": ""}',1.7981827123060140609e+09,1.79818271251917338369e+09,'complete','every story is marked done; verified by 1 command','','{"family": "4a97e6", "iteration": 3, "tokens": null, "cost": null, "seconds": 0.4787122890002138, "flying": [], "done": ["US-1", "US-2"], "failures": {"US-1": 1}, "last_failure": {}, "not_ours": [], "before_merge": {}, "closed": false}');
CREATE TABLE skips (
            run_id TEXT NOT NULL REFERENCES runs (id),
            story_id TEXT NOT NULL,
            reason TEXT NOT NULL,
            PRIMARY KEY (run_id, story_id)
        );
COMMIT;
PRAGMA user_version = 1;
