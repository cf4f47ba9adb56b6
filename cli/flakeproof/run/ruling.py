"""Decides the exit code. It is 0 for a red run only if every doubt has been ruled out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from flakeproof.ci.github import Note
from flakeproof_shared.documents import counted
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.messages.runs import Failure

NO_REPORT = 2


@dataclass
class Facts:
    exit_code: int
    failure_codes: Collection[int]
    branch: str
    failures: list[Failure]
    """Those that never passed."""
    report_problems: list[str] = field(default_factory=list)
    """Missing, empty, stale or truncated."""
    doubts: list[str] = field(default_factory=list)
    """Reasons to think that more went wrong than those failures."""
    recovered: list[Failure] = field(default_factory=list)
    """Failures that passed when flakeproof tried them again."""
    confirmed: Collection[str] = ()
    """The ids of tests that failed again each time that flakeproof tried them."""
    unwatched_tests: int | None = None
    """How many tests ran, where only that can show that the run was cut short."""


@dataclass(frozen=True)
class Ruling:
    exit_code: int
    headline: str
    notes: list[Note] = field(default_factory=list)


def rule(facts: Facts, quarantine: Callable[[], list[QuarantineEntry]]) -> Ruling:
    """`quarantine` gives the entries that have not ended, and is asked only if need be."""
    code = facts.exit_code
    if facts.report_problems:
        return Ruling(
            code or NO_REPORT,
            f"the reports cannot be relied on: {'; '.join(facts.report_problems[:5])}",
        )
    if code == 0 and not facts.failures:
        return Ruling(0, "the tests passed")
    doubts = list(facts.doubts)
    if code == 0:  # A pipe or a setting has swallowed the runner's own code.
        code = 1
    elif code not in facts.failure_codes:
        doubts.append(f"exit code {code} does not just mean that tests failed")
    elif not facts.failures and not facts.recovered:
        doubts.append("the runner failed, but no test in the report did")
    if doubts:
        return Ruling(code, f"nothing is forgiven: {doubts[0]}")

    entries = {entry.test_id: entry for entry in quarantine()} if facts.failures else {}
    notes = [
        Note(
            each.name,
            True,
            "it passed on retry, apart from the tests that had passed",
            each.file,
            each.line,
        )
        for each in facts.recovered
    ]
    for failure in facts.failures:
        entry = entries.get(failure.test_id)
        objection = _objection(failure, entry, facts)
        why = objection or f"it is quarantined: {entry.reason if entry else ''}"
        notes.append(Note(failure.name, not objection, why, failure.file, failure.line))
    if standing := sum(not note.forgiven for note in notes):
        return Ruling(code, f"{standing} of {counted(len(notes), 'failure')} not forgiven", notes)
    return Ruling(0, f"forgave {counted(len(notes), 'failure')}", notes)


def _objection(failure: Failure, entry: QuarantineEntry | None, facts: Facts) -> str | None:
    if entry is None:
        return "it is not quarantined"
    if entry.state == "proposed":
        return "its quarantine waits for approval in `flakeproof review`"
    if facts.unwatched_tests is not None and facts.unwatched_tests < entry.usual_tests:
        return f"it is quarantined, but {facts.unwatched_tests} tests ran, not {entry.usual_tests}"
    if failure.test_id in facts.confirmed:
        return "it is quarantined, but failed every retry"
    return entry.objection(failure, facts.branch)
