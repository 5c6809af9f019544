"""A run that is ready to launch, which a person may still edit or keep as a draft."""

from typing import NamedTuple

from ralph_check.ledger.records import Run
from ralph_check.ledger.store import runs_folder
from ralph_check.preflight.prompt_checks import hook_problems
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.prompts.lint import hazards_in
from ralph_check.state.dialect import STANDARD_DIALECTS, Dialect
from ralph_check.state.file import State
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TextFile, write_atomic
from ralph_check.system.project import Project


class Candidate(NamedTuple):
    """The run, the text of its state file, the prompt in that, and its dialect."""

    run: Run
    state_text: str
    prompt: str
    dialect: Dialect


def save_draft(project: Project, text: str) -> str:
    """Keep a state file's text where no hook looks. Returns the path, as the user would type it."""
    path = runs_folder(project.root) / "draft.txt"
    write_atomic(path, text)
    return project.shown(path)


def _checked(text: str, candidate: Candidate, report: ProbeReport) -> State:
    run, dialect = candidate.run, candidate.dialect
    state = State(run.terms.state_file, TextFile(text), None if dialect.name in STANDARD_DIALECTS else dialect)
    state.validate()
    if problem := next(hook_problems(state.prompt, hazards_in(state.prompt, state.phrase), report), None):
        raise RalphError(problem, "edit it again")
    if state.run_id != run.id:
        raise RalphError("the edit changed the run's id", "edit it again")
    return state


def with_edit(project: Project, candidate: Candidate, text: str, report: ProbeReport) -> Candidate:
    """The candidate as a person has edited its state file. An edit that cannot run is kept, and raises RalphError."""
    try:
        state = _checked(text, candidate, report)
    except RalphError as error:
        kept = save_draft(project, text)
        raise RalphError(error.cause, f"nothing was armed, and your edit is kept in {kept}") from error
    terms = candidate.run.terms._replace(max_iterations=state.max_iterations, phrase=state.phrase)
    return Candidate(candidate.run._replace(terms=terms), text, state.prompt, candidate.dialect)
