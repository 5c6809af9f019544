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
INSERT INTO "iterations" VALUES('5bfba3e613b6',1,1.79818500312981629368e+09,'work','{"stories": 2, "stories_done": 0, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','e15529de1f6d',1,'{"refused": false, "waiting": false, "verified": false, "drift": [], "story": "US-1", "passed": false, "score": 0.5, "issues": ["the agent did not mark the story done"], "tokens": null, "cost": null, "seconds": 0.00989012499940145}');
INSERT INTO "iterations" VALUES('5bfba3e613b6',2,1.79818500324397826197e+09,'work','{"stories": 2, "stories_done": 1, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','e21023380477',1,'{"refused": false, "waiting": false, "verified": true, "drift": [], "story": "US-1", "passed": true, "score": 1.0, "issues": [], "tokens": null, "cost": null, "seconds": 0.10993651499939006}');
INSERT INTO "iterations" VALUES('9451cfcd7663',3,1.79818500349323940278e+09,'complete','{"stories": 2, "stories_done": 2, "stories_blocked": 0, "stories_retired": 0, "rows": 0, "rows_marked": 0, "rows_unverifiable": 0, "criteria_without_row": 0, "epics": 0, "epics_without_stories": 0, "requirements": 0, "requirements_untraced": 0, "requirements_ruled_out": 0}','none','7b1b9001f9ef',1,'{"refused": false, "waiting": false, "verified": true, "drift": [], "story": "US-2", "passed": true, "score": 1.0, "issues": [], "tokens": null, "cost": null, "seconds": 0.11154571299994132}');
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
INSERT INTO "runs" VALUES('5bfba3e613b6','runner','',NULL,'{"scope": {"mode": "prd", "description": "every story", "spec_id": "", "epic_ids": [], "story_filter": "", "story_ids": []}, "plan_kind": "prd", "plan_path": "prd.json", "request": "", "phrase": "", "verify": ["true"], "verify_timeout": 600.0, "max_iterations": 2, "stall_after": 3, "on_end": null, "state_file": "", "hooks": [], "pausable": true, "runner": {"agent": "test -f up && ralph-check mark-complete $RALPH_CHECK_STORY; touch up", "max_iterations": 2, "max_tokens": 0, "max_cost": 0, "max_time": 0, "timeout": 3600, "keep_going": false, "prompt": null, "progress": "progress.txt", "auto_commit": false, "stuck_threshold": 5, "context_size": 0, "parallel": 1}}','{"stories": {"US-1": {"ref": "US-1", "title": "Story 1", "open": true, "criteria": [["", "Thing 1 works", 0, 0]]}, "US-2": {"ref": "US-2", "title": "Story 2", "open": true, "criteria": [["", "Thing 2 works", 0, 0]]}}, "untraced": {}, "tests": {}, "verify_setting": [], "head": ""}',1798185003.11571,1.79818500324696636197e+09,'max_iterations','the budget of 2 iterations is used up; resume with a higher --max-iterations','','{"family": "9b9487", "iteration": 2, "tokens": null, "cost": null, "seconds": 0.12982787500004633, "flying": {}, "claims": {}, "open": ["US-2"], "failures": {"US-1": 1}, "last_failure": {}, "not_ours": [], "left_changed": [], "merge": [], "closed": false}');
INSERT INTO "runs" VALUES('9451cfcd7663','runner','','5bfba3e613b6','{"scope": {"mode": "prd", "description": "every story", "spec_id": "", "epic_ids": [], "story_filter": "", "story_ids": []}, "plan_kind": "prd", "plan_path": "prd.json", "request": "", "phrase": "", "verify": ["true"], "verify_timeout": 600.0, "max_iterations": 5, "stall_after": 3, "on_end": null, "state_file": "", "hooks": [], "pausable": true, "runner": {"agent": "test -f up && ralph-check mark-complete $RALPH_CHECK_STORY; touch up", "max_iterations": 5, "max_tokens": 0, "max_cost": 0, "max_time": 0, "timeout": 3600, "keep_going": false, "prompt": null, "progress": "progress.txt", "auto_commit": false, "stuck_threshold": 5, "context_size": 0, "parallel": 1}}','{"stories": {"US-1": {"ref": "US-1", "title": "Story 1", "open": true, "criteria": [["", "Thing 1 works", 0, 0]]}, "US-2": {"ref": "US-2", "title": "Story 2", "open": true, "criteria": [["", "Thing 2 works", 0, 0]]}}, "untraced": {}, "tests": {}, "verify_setting": [], "head": ""}',1.79818500337550354005e+09,1.79818500349633908271e+09,'complete','every story is marked done; verified by 1 command','','{"family": "9b9487", "iteration": 3, "tokens": null, "cost": null, "seconds": 0.24738183400040725, "flying": {}, "claims": {}, "open": [], "failures": {"US-1": 1}, "last_failure": {}, "not_ours": [], "left_changed": [], "merge": [], "closed": false}');
CREATE TABLE skips (
            run_id TEXT NOT NULL REFERENCES runs (id),
            story_id TEXT NOT NULL,
            reason TEXT NOT NULL,
            PRIMARY KEY (run_id, story_id)
        );
COMMIT;
PRAGMA user_version = 1;
