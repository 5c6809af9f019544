"""Reading the arguments that name a DPM spec or its epics."""

import re

from ralph_check.plans.model import EVERY_PENDING_EPIC, PENDING, Document, Plan, Scope, number_range
from ralph_check.system.errors import UsageError
from ralph_check.system.text import some_of
from ralph_check.vocabulary import ScopeMode


def _epics_numbered(plan: Plan, numbers: range) -> list[list[Document]]:
    """For each spec that has an epic of every one of these numbers, those epics."""
    by_spec = (
        [epic for epic in plan.of_kind("epic") if epic.parent_id == spec.id and epic.number in numbers]
        for spec in plan.of_kind("spec")
    )
    return [epics for epics in by_spec if len(epics) == len(numbers)]


def _meanings(plan: Plan, token: str, kind: str) -> list[list[Document]]:
    """Everything that one word could mean. `kind` is `spec`, `epic`, or empty if the user did not say."""
    kinds = (kind,) if kind else ("spec", "epic")
    candidates = [each for each in plan.documents.values() if each.kind in kinds]
    if named := [each for each in candidates if each.id.lower() == token.lower()]:
        return [named]
    numbers = number_range(token)
    meanings = [
        [each]
        for each in candidates
        if each.ref == token or (each.kind == "spec" and token.isdigit() and numbers and each.number == numbers[0])
    ]
    # A leading zero is DPM's own way to write a reference, so `02-03` is never a range.
    is_reference = token.startswith("0") and not (kind == "epic" and token.isdigit())
    if numbers and kind != "spec" and not is_reference:
        meanings += _epics_numbered(plan, numbers)
    return meanings


def _named_documents(plan: Plan, given: str) -> list[Document]:
    documents, kind = [], ""
    for token in re.findall(r"[^\s,:]+", given):
        if token.lower() in ("spec", "specs", "epic", "epics"):
            kind = token.lower().rstrip("s")
            continue
        meanings = _meanings(plan, token, kind)
        if not meanings:
            known = some_of([each.label for each in (*plan.of_kind("spec"), *plan.of_kind("epic"))], 8) or "nothing"
            raise UsageError(
                f"{token!r} in the scope {given!r} is no spec or epic of {plan.path}", f"it holds: {known}"
            )
        if len(meanings) > 1:
            choices = [
                " ".join(f"spec:{each.number}" if each.kind == "spec" else each.ref for each in meaning)
                for meaning in meanings
            ]
            raise UsageError(f"{token!r} in the scope {given!r} is ambiguous", f"write one of: {some_of(choices)}")
        documents += meanings[0]
    if not documents:
        raise UsageError(f"the scope {given!r} names nothing", "name epics, as 02-03, or one spec, as spec:2")
    return list(dict.fromkeys(documents))


def dpm_scope(plan: Plan, given: str) -> Scope:
    """One spec, some epics, or with nothing given every pending epic. Raises UsageError for anything else."""
    if not given:
        pending = [epic.id for epic in plan.of_kind("epic") if epic.live and epic.status == PENDING]
        return Scope(ScopeMode.EPIC, EVERY_PENDING_EPIC, epic_ids=pending)
    documents = _named_documents(plan, given)
    specs = [each for each in documents if each.kind == "spec"]
    if specs and len(documents) > 1:
        what = "two specs" if len(specs) > 1 else "a spec together with epics"
        raise UsageError(f"the scope {given!r} names {what}", "name one spec, or only epics")
    if specs:
        return Scope(ScopeMode.SPEC, specs[0].label, spec_id=specs[0].id)
    return Scope(ScopeMode.EPIC, "; ".join(each.label for each in documents), epic_ids=[each.id for each in documents])
