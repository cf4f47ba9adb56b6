"""What a change in the judgements gives to say that has not been said already."""

from collections.abc import Iterator, Mapping

from flakeproof_scorer.assessment import Assessment
from flakeproof_scorer.judge import Changes, Judge
from flakeproof_scorer.runs import JudgedRun
from flakeproof_scorer.said import Said
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineProposed
from flakeproof_shared.messages.verdicts import IncidentObserved, StatusesChanged
from flakeproof_shared.times import DAY

_WITHDRAWN = {
    "verdict": "unknown",
    "category": "environment",
    "message": "",
    "tests": 0,
    "test_ids": [],
    "runs": [],
}


def of_changes(
    said: Said, judge: Judge, changes: Changes, settled: set[str], in_brief: bool
) -> Iterator[Message]:
    """An incident goes before the verdicts and statuses of its thousands of tests.

    `in_brief` leaves those out.
    """
    runs = {digest(run_id): JudgedRun(judge, run_id) for run_id in sorted(changes.runs - settled)}
    totals = {key: digest(run.counted().model_dump_json()) for key, run in runs.items()}
    for key, revision in said.revise("run", totals).items():
        yield runs[key].counted(revision)
    if changes.incidents:
        yield from _of_incidents(said, judge, settled)
    if in_brief:
        return
    for key, revision in said.revise("verdict", {k: run.gist() for k, run in runs.items()}).items():
        yield runs[key].scored(revision)
    yield from of_statuses(said, {test: judge.assessments[test] for test in changes.tests})


def of_statuses(said: Said, assessments: Mapping[str, Assessment]) -> Iterator[Message]:
    gists = {
        test_id: test.status
        if test.status == "healthy"
        else f"{test.status} {test.failures} {test.failing_since}"
        for test_id, each in assessments.items()
        for test in [each.shared]
    }
    if revised := said.revise("status", gists, usual="healthy"):
        tests = [assessments[test_id].standing for test_id in sorted(revised)]
        batch = digest(str(said.turn), *revised)
        for revision in said.revise("statuses", {"": batch}).values():
            yield StatusesChanged(repo=said.repo, revision=revision, tests=tests)


def of_quarantine(said: Said, entries: list[QuarantineEntry], now: float) -> Iterator[Message]:
    """Said again daily, for a reader that comes after the stream has forgotten it."""
    drifting = {"flake_probability", "reason", "expires"}
    facts = sorted(
        f"{entry.model_dump_json(exclude=drifting)} {entry.expires.date()} {now // DAY}"
        for entry in entries
    )
    for revision in said.revise("quarantine", {"": digest(*facts)}, usual=digest()).values():
        yield QuarantineProposed(repo=said.repo, revision=revision, entries=entries)


def _of_incidents(said: Said, judge: Judge, settled: set[str]) -> Iterator[Message]:
    # The key holds the first run too, to tell an incident that was disproved from one that aged.
    incidents = {f"{each.incident_id} {digest(each.runs[0])}": each for each in judge.incidents()}
    now = {key: vars(each) for key, each in incidents.items() if each.runs[-1] not in settled}
    gone = sorted(said.keys("incident") - incidents.keys())
    kept_runs = {digest(run_id) for run_id in judge.history.runs} if gone else set()
    for key in gone:
        incident_id, _, run = key.partition(" ")
        if run in kept_runs:
            now[key] = {"incident_id": incident_id, **_WITHDRAWN}
        else:
            said.forget("incident", [key])
    gists = {key: digest(str(fields)) for key, fields in now.items()}
    for key, revision in said.revise("incident", gists).items():
        yield IncidentObserved(repo=said.repo, revision=revision, **now[key])
