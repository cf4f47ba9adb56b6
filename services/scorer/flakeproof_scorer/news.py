"""What a change in the judgements gives to say that has not been said already."""

from collections.abc import Iterator, Mapping

from flakeproof_scorer.judge import Judge, gist
from flakeproof_scorer.quarantine import DAY
from flakeproof_scorer.store import Store
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineProposed
from flakeproof_shared.messages.verdicts import (
    IncidentObserved,
    RunScored,
    Standing,
    StatusesChanged,
)

_WITHDRAWN = {
    "verdict": "unknown",
    "category": "environment",
    "message": "",
    "tests": 0,
    "test_ids": [],
    "runs": [],
}


def of_runs(store: Store, judge: Judge, run_ids: list[str]) -> Iterator[Message]:
    counted = {run_id: judge.counted(run_id) for run_id in run_ids}
    totals = {run_id: digest(run.model_dump_json()) for run_id, run in counted.items()}
    for run_id, revision in store.revise("run", totals).items():
        yield counted[run_id].model_copy(update={"revision": revision})

    scored = {run_id: judge.scored(run_id) for run_id in run_ids}
    gists = {run_id: _gist_of(run) for run_id, run in scored.items()}
    for run_id, revision in store.revise("verdict", gists).items():
        yield scored[run_id].model_copy(update={"revision": revision})


def of_statuses(store: Store, standings: Mapping[str, Standing]) -> Iterator[Message]:
    gists = {
        test_id: test.status
        if test.status == "healthy"
        else f"{test.status} {test.failures} {test.failing_since}"
        for test_id, test in standings.items()
    }
    revised = store.revise("status", gists)
    # Every test starts healthy, so that is no news.
    tests = [
        standings[test_id]
        for test_id, count in sorted(revised.items())
        if count > 1 or standings[test_id].status != "healthy"
    ]
    if tests:
        batch = digest(*(f"{test.test_id} {test.status} {revised[test.test_id]}" for test in tests))
        for revision in store.revise("statuses", {"": batch}).values():
            yield StatusesChanged(repo=store.repo, revision=revision, tests=tests)


def of_quarantine(store: Store, entries: list[QuarantineEntry], now: float) -> Iterator[Message]:
    """Said again daily, for a reader that comes after the stream has forgotten it."""
    drifting = {"flake_probability", "reason", "expires"}
    facts = sorted(
        f"{entry.model_dump_json(exclude=drifting)} {entry.expires.date()} {now // DAY}"
        for entry in entries
    )
    for revision in store.revise("quarantine", {"": digest(*facts)}).values():
        if entries or revision > 1:
            yield QuarantineProposed(repo=store.repo, revision=revision, entries=entries)


def of_incidents(store: Store, judge: Judge, settled: set[str]) -> Iterator[Message]:
    # The key holds the first run too, to tell an incident that was disproved from one that aged.
    incidents = {f"{each.incident_id} {each.runs[0]}": each for each in judge.incidents()}
    now = {
        key: each.model_dump() for key, each in incidents.items() if each.runs[-1] not in settled
    }
    for key in sorted(store.keys_said("incident") - incidents.keys()):
        incident_id, _, run_id = key.partition(" ")
        if run_id in judge.history.runs:
            now[key] = {"incident_id": incident_id, **_WITHDRAWN}
        else:
            store.forget("incident", [key])
    gists = {key: digest(str(fields)) for key, fields in now.items()}
    for key, revision in store.revise("incident", gists).items():
        yield IncidentObserved(repo=store.repo, revision=revision, **now[key])


def _gist_of(run: RunScored) -> str:
    failures = (
        f"{each.failure.test_id} {each.attempt} {each.job} {each.variant} {each.failure.signature} "
        f"{each.failure.passed_on_retry} {gist(each.finding)} {each.runner_fault}"
        for each in run.failures
    )
    where = f"{run.started} {run.attempt} {run.pull_request} {run.backfill}"
    return digest(*failures, *run.unreadable, *run.changed_files, run.commit_message, where)
