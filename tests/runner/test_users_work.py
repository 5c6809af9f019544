"""What the agent did not change is never touched, and never committed."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, issues, kill_runner_at_work, meanwhile, once, run, story_log, worktrees
from tests.support.commands import cli, cli_json, commit_all, git, marks, query_ledger, write, write_prd
from tests.support.commands import run as execute

PARALLEL = ("--parallel", "2")
either_mode = pytest.mark.parametrize("mode", [["--auto-commit"], PARALLEL], ids=["serial", "parallel"])


@pytest.fixture(autouse=True)
def plan():
    write_prd()
    write(".gitignore", ".env\nnode_modules/\ndata/\n")
    write("shared.txt", "start\n")
    commit_all()


@pytest.fixture
def submodule(project):
    library = write(project.parent / "library/code.txt", "start\n").parent
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
        git("-C", library, *arguments)
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "library")
    commit_all()


@pytest.mark.slow
@pytest.mark.parametrize("mode", [["--auto-commit"], PARALLEL])
def test_an_ignored_file_stays_out_though_the_agent_stops_ignoring_it(mode):
    write(".env", "secret")
    assert run(f": > .gitignore; {BUILD}", *mode)["ending"] == "complete"
    assert ".env" not in git("log", "--all", "--name-only")
    assert Path(".env").read_text() == "secret"


@pytest.mark.slow
def test_a_file_that_both_have_changed_is_left_uncommitted_and_named():
    write("shared.txt", "mine\n")
    document = run(f"echo $RALPH_CHECK_STORY >> shared.txt; {BUILD}", "--auto-commit")
    assert git("show", "HEAD:shared.txt") == "start"
    assert Path("shared.txt").read_text().split() == ["mine", "US-1", "US-2"]
    assert "left uncommitted, since you have changes there too: shared.txt" in document["action"]


@pytest.mark.slow
def test_what_the_user_goes_on_writing_to_such_a_file_is_merged():
    write("draft.txt", "one\ntwo\nthree\n")
    with meanwhile(lambda: write("draft.txt", "zero\none\ntwo\nthree\n")) as wait:
        run(f"echo agent >> draft.txt; {wait}; {BUILD}", "--auto-commit", "--story-filter", "1")
    assert Path("draft.txt").read_text().split() == ["zero", "one", "two", "three", "agent"]
    assert git("ls-files", "draft.txt") == ""


@pytest.mark.slow
@either_mode
@pytest.mark.parametrize(
    "agent",
    [
        "git add -A; git commit -qm mine",
        "git checkout -q .; git clean -fdxq",
        "git stash -qu",
        "mv draft.txt moved.txt",
    ],
)
def test_the_agent_sees_uncommitted_files_and_can_neither_commit_nor_lose_them(mode, agent):
    write("shared.txt", "start\nprivate\n")
    write("draft.txt", "private too\n")
    seen = Path.home() / "seen"
    document = run(f"cat shared.txt draft.txt > {seen}; touch early; {agent}; {BUILD}", *mode, "--story-filter", "1")
    assert document["ending"] == "complete"
    assert seen.read_text() == Path("shared.txt").read_text() + Path("draft.txt").read_text()
    assert seen.read_text() == "start\nprivate\nprivate too\n"
    assert "private" not in git("log", "--all", "--patch")
    assert git("stash", "list") == ""


@pytest.mark.slow
def test_the_agents_own_commits_keep_their_messages_without_the_users_files():
    write("draft.txt", "private")
    agent = f"touch a; git add -A; git commit -qm first; {BUILD}; git add -A; git commit -qm second"
    run(agent, "--auto-commit", "--story-filter", "1")
    assert git("log", "-2", "--name-only", "--format=%s").split() == ["second", "US-1.txt", "prd.json", "first", "a"]


@pytest.mark.slow
def test_the_agents_git_cannot_reach_the_users_stash_tags_settings_or_hooks():
    write("shared.txt", "stashed")
    git("stash", "-q")
    git("tag", "v1")
    settings = Path(".git/config").read_text()
    agent = "git describe --tags > described; git stash clear; git tag -d v1; git config a.b c; touch .git/hooks/x"
    assert run(f"{agent}; {BUILD}", "--auto-commit", "--story-filter", "1")["ending"] == "complete"
    assert Path("described").read_text() == "v1\n"
    assert git("show", "stash:shared.txt") == "stashed"
    assert git("tag") == "v1"
    assert Path(".git/config").read_text() == settings
    assert not os.path.exists(".git/hooks/x")


@pytest.mark.slow
def test_an_identity_that_applies_only_at_the_projects_path_makes_the_commits(project, monkeypatch):
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"):
        monkeypatch.delenv(name)
    identity = write("../identity", '[user]\nname = "At \\"Work\\" now"\nemail = work@example.invalid\n')
    git("config", "--global", f"includeIf.gitdir:{project}/.path", identity)
    run(BUILD, "--auto-commit")
    assert git("log", "-1", "--format=%an") == 'At "Work" now'


@pytest.mark.slow
def test_a_project_that_cannot_work_in_a_worktree_is_told_so_before_any_call(project):
    write("../beside/needed", "")
    arguments = ("--auto-commit", "--verify-command", "cd .. && cat beside/needed")
    document = run(f"touch $HOME/called; {BUILD}", *arguments)
    assert document["ending"] == "stop_error"
    assert "beside/needed: No such file" in document["action"]
    assert not (Path.home() / "called").exists()
    write("ralph-check.toml", 'worktree_links = ["../beside"]')
    assert cli_json("resume")["ending"] == "complete"


@pytest.mark.slow
def test_a_storys_check_that_lies_beside_the_project_is_asked_for_before_any_call():
    write("../checks/first.sh", "test -e US-1.txt")
    settings = '[stories.US-1]\nverify = "sh ../checks/first.sh"\n'
    write("ralph-check.toml", settings)
    document = run(f"touch $HOME/called; {BUILD}", "--auto-commit")
    assert "needs ../checks/first.sh beside it" in document["action"]
    assert not (Path.home() / "called").exists()
    write("ralph-check.toml", f'worktree_links = ["../checks"]\n{settings}')
    assert cli_json("resume")["ending"] == "complete"


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["sh ../agent.sh >>../said", "sh '../agent.sh' >> ../said; cd docs; ls ../prd.json"])
def test_an_agent_that_lies_beside_the_project_is_found_from_a_worktree(agent):
    write("docs/page.md", "")
    write("../agent.sh", f"echo called; {BUILD}")
    assert run(agent, "--auto-commit")["ending"] == "complete"
    assert "called" in Path("../said").read_text()


@pytest.mark.slow
def test_one_worktree_serves_story_after_story_and_what_they_install_stays_there():
    write("node_modules/left-pad/index.js", "")
    agent = f"pwd >> $HOME/places; touch node_modules/$RALPH_CHECK_STORY; echo $RALPH_CHECK_STORY > yarn.lock; {BUILD}"
    verify = "for story in US-1 US-2; do [ ! -e $story.txt ] || [ -e node_modules/$story ] || exit 1; done"
    done = cli("run", "-a", agent, "--auto-commit", "--verify-command", verify)
    assert done.returncode == 0
    assert len(set((Path.home() / "places").read_text().split())) == 1
    assert os.listdir("node_modules") == ["left-pad"]
    assert "the run changed yarn.lock, and installed nothing in your checkout" in done.stdout
    assert worktrees() == []


@pytest.mark.slow
def test_what_the_verify_commands_write_is_in_nobodys_way_and_a_formatters_work_is_committed():
    write("listing.out", "")
    verify = "ls US-* > listing.out 2>&1; [ ! -e US-1.txt ] || echo formatted > US-1.txt"
    execute("sh", "-c", verify)
    document = run(
        f"{BUILD}; ls US-* > listing.out", "--auto-commit", "--story-filter", "1", "--verify-command", verify
    )
    assert document["ending"] == "complete"
    assert git("show", "HEAD:US-1.txt") == "formatted"
    assert git("ls-files", "listing.out") == ""


@pytest.mark.slow
def test_attempts_at_a_story_make_one_commit_and_work_in_the_worktree_is_no_stall():
    arguments = ("--story-filter", "1", "--verify-command", "[ ! -e count ] || [ $(wc -l < count) = 4 ]")
    assert run(f"echo >> count; {EDIT}", "--auto-commit", *arguments)["ending"] == "complete"
    assert git("log", "--format=%s").splitlines() == ["US-1 Story 1", "work"]
    assert run("true", "--auto-commit")["ending"] == "stop_stalled"


@pytest.mark.slow
def test_what_the_agent_adds_to_the_plan_comes_back():
    noting = """sed -i.old 's/"project"/"notes": "mind the BOM", &/' prd.json; rm prd.json.old"""
    document = run(f"{once(noting, 'US-1')}; {BUILD}", "--auto-commit")
    assert issues(document) == ""
    assert "mind the BOM" in Path("prd.json").read_text()


@pytest.mark.slow
def test_a_new_run_keeps_the_last_ones_unmerged_work_on_a_branch_and_removes_its_worktree():
    run("touch begun", "--auto-commit", "-i", "1")
    assert len(worktrees()) == 1
    assert run(BUILD, "--auto-commit")["ending"] == "complete"
    assert worktrees() == []
    assert "begun" in git("ls-tree", "--name-only", git("branch", "--list", "*/US-1-unfinished-*"))


@pytest.mark.slow
def test_a_repository_with_no_commit_gets_its_first():
    shutil.rmtree(".git")
    git("init", "-q", "-b", "main")
    document = run(BUILD, "--auto-commit")
    assert document["ending"] == "complete", document["action"]
    assert git("ls-files").split() == ["US-1.txt", "US-2.txt"]


@pytest.mark.slow
def test_a_checkout_that_is_itself_a_linked_worktree_works(project, monkeypatch):
    git("worktree", "add", "-q", "-b", "side", "../side")
    monkeypatch.chdir("../side")
    assert run(BUILD, "--auto-commit")["ending"] == "complete"
    assert git("ls-files", "US-*").split() == ["US-1.txt", "US-2.txt"]
    assert git("-C", project, "log", "--format=%s") == "work"


@pytest.mark.slow
def test_what_the_user_changes_in_another_package_of_the_repository_is_never_committed(monkeypatch):
    write_prd(path="app/prd.json")
    write("app/ralph-check.toml", "")
    commit_all()
    monkeypatch.chdir("app")
    with meanwhile(lambda: write("../shared.txt", "meanwhile")) as wait:
        run(f"{wait}; test -e ../shared.txt && {BUILD}", "--auto-commit")
    assert git("ls-files", "US-*").split() == ["US-1.txt", "US-2.txt"]
    assert git("show", "HEAD:shared.txt") == "start"
    assert Path("../shared.txt").read_text() == "meanwhile"


@pytest.mark.slow
def test_what_is_written_between_a_kill_and_a_resume_is_the_users():
    kill_runner_at_work(f"touch early.txt; {once('touch $HOME/../up; sleep 791', 'US-1')}; {BUILD}", "--auto-commit")
    write("mine.txt", "mine")
    document = cli_json("resume")
    assert git("ls-files", "*.txt").split() == ["US-1.txt", "US-2.txt", "early.txt", "shared.txt"]
    assert "mine.txt" not in document["action"]


@pytest.mark.slow
@either_mode
def test_what_the_user_saves_while_the_agent_works_is_no_storys_work(mode):
    with meanwhile(lambda: write("mine.txt", "")) as wait:
        document = run(f"{wait}; {BUILD}", *mode)
    assert document["ending"] == "complete"
    assert "mine.txt" not in document["action"]
    assert git("status", "--porcelain", "mine.txt") == "?? mine.txt"


@pytest.mark.parametrize(
    ("mine", "staged", "agent"),
    [
        ("shared.txt", False, "echo theirs > shared.txt"),
        ("shared.txt", True, "git rm -qf shared.txt"),
        ("new.txt", False, "echo theirs > new.txt"),
        ("new", False, "rm new; mkdir new; echo theirs > new/file.txt"),
        ("new/file.txt", False, "rm -r new; echo theirs > new"),
        (".env", False, "echo theirs > .env; git add -f .env"),
        ("data/rows.csv", False, ": > .gitignore; mkdir -p data; echo theirs > data/rows.csv"),
    ],
)
def test_a_landing_that_would_overwrite_something_stops_at_once_and_names_it(mine, staged, agent):
    write(mine, "mine")
    if staged:
        git("add", mine)
    document = run(f"{agent}; {EDIT}", *PARALLEL, "--story-filter", "1")
    assert document["ending"] == "stop_error"
    assert f"would overwrite what is yours, and not committed: {mine.partition('/')[0]}" in document["action"]
    assert document["iteration"] == 0
    assert Path(mine).read_text() == "mine"
    assert git("log", "--format=%s") == "work"


@pytest.mark.slow
def test_once_the_way_is_clear_the_story_lands_without_another_call_of_the_agent(project):
    write("US-1.txt", "mine")
    run(f"echo call >> {project.parent}/calls; {BUILD}", *PARALLEL, "--story-filter", "1")
    os.rename("US-1.txt", "mine.txt")
    assert story_log(cli_json("resume")) == [("US-1", True)]
    assert Path("../calls").read_text() == "call\n"


@pytest.mark.slow
def test_a_story_is_verified_together_with_the_users_uncommitted_changes():
    write("shared.txt", "mine\n")
    verify = "[ ! -e US-1.txt ] || grep -q start shared.txt"
    document = run(BUILD, *PARALLEL, "--story-filter", "1", "-i", "1", "--verify-command", verify)
    assert story_log(document) == [("US-1", False)]
    assert git("log", "--format=%s") == "work"


@pytest.mark.slow
def test_a_commit_that_the_user_makes_during_verification_is_built_on(project):
    with meanwhile(lambda: git("commit", "-q", "--allow-empty", "-m", "mine")) as wait:
        verify = f"[ ! -e US-1.txt ] || {{ {wait}; }}"
        assert run(BUILD, *PARALLEL, "--story-filter", "1", "--verify-command", verify)["ending"] == "complete"
    assert git("log", "--format=%s").splitlines() == ["US-1 Story 1", "mine", "work"]


@pytest.mark.slow
def test_worktrees_lie_outside_the_project_and_have_its_dependencies(project):
    write("node_modules/left-pad/index.js", "code")
    write(".env", "secret")
    agent = (
        f'pwd >> {project.parent}/places; cat node_modules/left-pad/index.js .env > "$RALPH_CHECK_STORY.txt"; {EDIT}'
    )
    assert run(f"{agent}; rm -rf node_modules .env", *PARALLEL)["ending"] == "complete"
    assert Path("US-1.txt").read_text() == "codesecret"
    assert not [place for place in Path("../places").read_text().split() if Path(place).is_relative_to(project)]
    assert Path("node_modules/left-pad/index.js").read_text() == "code"
    assert worktrees() == []


@pytest.mark.slow
def test_a_folder_in_worktree_links_is_shared_with_the_project():
    write("data/rows.csv", "")
    write("ralph-check.toml", 'worktree_links = ["data"]')
    assert run(f"touch data/$RALPH_CHECK_STORY; {BUILD}", *PARALLEL)["ending"] == "complete"
    assert sorted(os.listdir("data")) == ["US-1", "US-2", "rows.csv"]
    assert git("ls-files", "data") == ""


@pytest.mark.slow
def test_commits_in_a_worktrees_submodule_reach_the_users(submodule):
    agent = f"echo better > library/code.txt; git -C library commit -qam better; {EDIT}"
    assert run(f"{once(agent + '; exit', 'US-1')}; {BUILD}", *PARALLEL)["ending"] == "complete"
    assert git("-C", "library", "log", "-1", "--format=%s") == "better"
    assert git("rev-parse", "HEAD:library") == git("-C", "library", "rev-parse", "HEAD")
    assert worktrees() == []


@pytest.mark.slow
def test_a_submodules_uncommitted_changes_go_back_to_the_agent(submodule):
    document = run(f"echo better > library/code.txt; {EDIT}", *PARALLEL, "-i", "1")
    assert "commit them inside it" in document["action"]
    assert marks() == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_project_keeps_its_worktrees_and_a_copy_leaves_them_alone(project, monkeypatch, how):
    run("touch begun", *PARALLEL, "--story-filter", "1", "-i", "1")
    (original,) = worktrees()
    monkeypatch.chdir(how(project, project.with_name("elsewhere")))
    assert cli_json("resume", "-a", BUILD, "-i", "9")["ending"] == "complete"
    if how is shutil.move:
        assert git("ls-files", "begun", "US-*").split() == ["US-1.txt", "begun"]
    else:
        assert git("-C", original, "status", "--porcelain", "begun", "US-*") == "?? begun"
        assert git("-C", project, "log", "--all", "--format=%s") == "work"


@pytest.mark.slow
@pytest.mark.parametrize("place", [".ralph-check/runs/worktrees", "../home/.local/state/ralph-check/worktrees/0"])
def test_a_linked_worktree_of_an_earlier_release_is_taken_over_with_its_work(place):
    run("true", *PARALLEL, "--story-filter", "1", "-i", "1")
    family = json.loads(query_ledger("SELECT checkpoint FROM runs")[0][0])["family"]
    folder = Path(place, f"{family}-US-1")
    git("worktree", "add", "-q", "-b", f"ralph-check/{family}/US-1", folder)
    git("-C", folder, "add", write(folder / "committed", ""))
    git("-C", folder, "commit", "-qm", "so far")
    write(folder / "begun", "")
    assert cli_json("resume", "-a", BUILD, "-i", "9")["ending"] == "complete"
    assert git("ls-files", "begun", "committed").split() == ["begun", "committed"]
    assert not folder.exists()
    assert git("branch") == "* main"


@pytest.mark.slow
@pytest.mark.parametrize("noting", ["echo note >> progress.txt", "sed -i.old '1i note' progress.txt; rm *.old"])
def test_each_note_reaches_the_progress_file_once(noting):
    write_prd(6)
    write("progress.txt", "begun\n")
    assert run(f"{noting}; {BUILD}", *PARALLEL)["ending"] == "complete"
    lines = Path("progress.txt").read_text().splitlines()
    assert lines.count("begun") == 1
    assert lines.count("note") == 6
    assert len(lines) == 13


@pytest.mark.slow
def test_a_story_that_git_took_before_a_kill_is_done_again_and_nothing_of_the_users_is_touched():
    discarding = "git stash -q; echo US-2 >> shared.txt; sleep 0.4; touch ../up; sleep 792"
    kill_runner_at_work(f"{once(discarding)}; echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}")
    write("mine.txt", "mine")
    assert cli_json("resume")["ending"] == "complete"
    assert {"US-1", "US-2"} <= set(Path("shared.txt").read_text().split())
    assert Path("mine.txt").read_text() == "mine"
    assert "mine.txt" not in git("log", "--branches", "--name-only")
