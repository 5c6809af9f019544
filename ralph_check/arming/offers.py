"""The changes to a person's files that `arm` offers. None is made until the loop is launched."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ralph_check.arming import questions
from ralph_check.arming.questions import Answers, PreflightNotes, Question
from ralph_check.hosts.host import Host, HostSetting
from ralph_check.plans.dpm.runs import clear_plan_gates
from ralph_check.preflight import checks, git_checks
from ralph_check.preflight.draft import Draft
from ralph_check.preflight.hook_checks import setting_notes
from ralph_check.preflight.notes import Note, Topic
from ralph_check.preflight.permission_checks import missing_rules_note, obstacle_notes, prompt_steps
from ralph_check.state.dialect import Dialect
from ralph_check.system.edits import FileEdit, keeping_out_of_git, with_line
from ralph_check.system.git import Git
from ralph_check.system.project import Project
from ralph_check.vocabulary import Level


class Offers:
    """Asks about each change, and keeps those that are agreed to for `make_changes`."""

    def __init__(
        self, project: Project, host: Host, answers: Answers, preflight: PreflightNotes, dry_run: bool
    ) -> None:
        self._project, self._host, self._answers, self._preflight = project, host, answers, preflight
        self._dry_run = dry_run
        self._agreed: list[tuple[Callable[[], object], Sequence[Note]]] = []
        self._hides_settings = False

    def _is_agreed(self, question: Question, warnings: Iterable[Note]) -> bool:
        """Ask. The `warnings` say why, and stand only if what they warn of is going to stay."""
        notes, is_asked = list(warnings), self._answers.is_open(question)
        if is_asked:
            for note in notes:
                self._preflight.dialogue.note(note)
        is_agreed = self._answers.to(question) == "yes"
        if is_agreed and not self._dry_run:
            return True
        if is_asked:
            self._preflight.notes += notes
        else:
            self._preflight.tell(notes)
        return is_agreed

    def _change_settings(self, edit: Callable[[], FileEdit], done: Note) -> None:
        # Broken settings raise now, and not halfway through a launch. They are read again then, since the client
        # may have written to them in the meantime.
        edit()
        self._agreed.append((lambda: edit().apply(), [done]))
        self._hides_settings = True

    def switch_branch(self, draft: Draft) -> None:
        """Offer to go to the branch that the plan names."""
        wrong = git_checks.wrong_branch(self._host, self._project, draft.plan)
        if wrong and not wrong.switch:
            self._preflight.tell([wrong.note])
        elif wrong and self._is_agreed(questions.BRANCH, [wrong.note]):
            done = Note(Topic.WORK, Level.OK, f"switched to the branch {wrong.switch[-1]}")
            # git may refuse, so it goes before any other change.
            self._agreed.insert(0, (lambda: Git(self._project.root)(*wrong.switch), [done]))

    def clear_plan_gates(self, draft: Draft) -> None:
        """Offer to clear the plan gates of the open stories."""
        gated = checks.gated_stories(draft)
        if not gated or not draft.plan or not checks.can_clear_plan_gates(draft):
            self._preflight.tell(checks.plan_gate_notes(draft))
        elif self._is_agreed(questions.PLAN_GATES, checks.plan_gate_notes(draft)):
            done = [Note(Topic.PLAN_GATES, Level.OK, f"cleared the plan gate of {story.label}") for story in gated]
            done.append(
                Note(
                    Topic.PLAN_GATES,
                    Level.WARN,
                    "DPM's database has changed, so it needs a publish before the next commit",
                )
            )
            self._agreed.append((partial(clear_plan_gates, draft.plan.path, [story.id for story in gated]), done))

    def add_settings(self, lacking: Sequence[HostSetting]) -> bool:
        """Offer to put these in the host's local settings. Returns whether that was agreed to."""
        settings = self._host.local_settings
        if not settings or not lacking or not self._is_agreed(questions.CLIENT_SETTINGS, setting_notes(lacking)):
            return False
        names = ", ".join(each.name for each in lacking)
        done = Note(Topic.CLIENT, Level.OK, f"set {names} in {settings.file}")
        self._change_settings(partial(settings.adding_edit, self._project.root, lacking), done)
        return True

    def grant_permissions(self, draft: Draft, session_mode: str) -> Sequence[str]:
        """Offer to write the allow rules that the prompt's steps lack. Returns those that were agreed to."""
        host, root = self._host, self._project.root
        permissions = host.permissions(root, prompt_steps(self._project, draft), session_mode)
        settings, rules = host.local_settings, permissions.missing
        granted: Sequence[str] = ()
        if settings and rules and self._is_agreed(questions.PERMISSIONS, [missing_rules_note(settings, permissions)]):
            done = Note(Topic.PERMISSIONS, Level.OK, f"allowed in {settings.file}: {', '.join(rules)}")
            self._change_settings(partial(settings.granting_edit, root, rules), done)
            granted = rules
        self._preflight.tell(obstacle_notes(permissions))
        return granted

    def ignore_state_file(self, dialect: Dialect) -> None:
        """Offer to add the state file to `.gitignore`."""
        note = git_checks.ignore_note(self._project, dialect)
        if note is None:
            return
        warning = note._replace(level=Level.WARN)
        if note.topic is not Topic.IGNORE:
            self._preflight.tell([warning])
        elif self._is_agreed(questions.IGNORE, [warning]):
            done = Note(Topic.IGNORE, Level.OK, f"added {dialect.file} to .gitignore")
            self._agreed.append((lambda: with_line(self._project.root / ".gitignore", dialect.file).apply(), [done]))

    def ignore_settings(self, may_ask: bool) -> None:
        """Offer to keep the host's local settings out of git. Settings that we write to are kept out in any case."""
        self._preflight.tell(git_checks.tracked_settings_notes(self._host, self._project))
        warnings = git_checks.unignored_settings_notes(self._host, self._project)
        if self._hides_settings or not warnings:
            return
        if may_ask:
            self._hides_settings = self._is_agreed(questions.IGNORE_SETTINGS, warnings)
        else:
            self._preflight.tell(warnings)

    def make_changes(self) -> None:
        """Make each change that was agreed to, and say so."""
        for change, done in self._agreed:
            change()
            self._preflight.tell(done)
        if not self._hides_settings or not self._host.local_settings:
            return
        file = self._host.local_settings.file
        if edit := keeping_out_of_git(self._project.root, file):
            edit.apply()
            self._preflight.tell([Note(Topic.IGNORE, Level.OK, f"added {file} to {self._project.shown(edit.path)}")])
