"""Puts a run together from its totals, verdicts, results and logs, in any order."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import delete, insert, select, update

from flakeproof_api.read_model import notes, outcomes, rosters
from flakeproof_api.read_model.outcomes import Fault
from flakeproof_api.read_model.store import Store, moment, seconds
from flakeproof_api.views import Run, RunOutcome
from flakeproof_shared.identity import digest
from flakeproof_shared.job_failures import Place
from flakeproof_shared.messages.advice import ResultsRecorded
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.verdicts import RunCounted, VerdictIssued

OfRun = RunCounted | VerdictIssued | ResultsRecorded | LogJudged

_IN_COLUMNS = {
    *("test_id", "job", "variant", "verdict", "signature", "attempt", "passed_on_retry"),
    *("name", "message"),
}
_TOTALS = {"passed", "failed", "skipped", "passed_on_retry"}
_FILE = re.compile(r"[^:\[(]*?\.(?:py|[cm]?[jt]sx?|rb|php|feature)(?=::| )")


def module_of(name: str) -> str:
    """The file, class or package that a test's name begins with."""
    if in_file := _FILE.match(name):
        return in_file[0]
    owner, mark, _ = name.partition("[")[0].partition("::")
    return owner if mark else re.split(r"[\s(]", owner)[0].rpartition(".")[0]


def note_run(store: Store, message: OfRun, received: datetime) -> None:
    key = {"repo": message.repo, "run_id": message.run_id}
    row = store.first(store.runs, **key)
    run = row._asdict() if row else _new_run(store, key, seconds(received))
    run["received"] = min(run["received"], seconds(received))
    match message:
        case RunCounted():
            if not run["counted"] or RunCounted.parse(run["counted"]).revision < message.revision:
                run["counted"] = message.model_dump_json()
        case VerdictIssued():
            _note_verdicts(store, run, message)
        case ResultsRecorded():
            _note_results(store, run, message)
        case LogJudged():
            notes.keep(store, message, received, about=[message.run_id])
    _settle(store, run)


def _new_run(store: Store, key: dict[str, str], received: int) -> dict[str, Any]:
    blank = dict.fromkeys(
        ("branch", "commit", "outcome", "verdict", "counted", "judged", "body"), ""
    )
    run = {**key, **blank, "pages": "[]", "started": -1, "received": received}
    return {**run, "id": store.add(store.runs, **run)}


def _note_verdicts(store: Store, run: dict[str, Any], message: VerdictIssued) -> None:
    known = VerdictIssued.parse(run["judged"]).revision if run["judged"] else 0
    pages = json.loads(run["pages"]) if known == message.revision else []
    if message.revision < known or message.page in pages:
        return
    if not pages:
        store.execute(delete(store.failures).filter_by(run=run["id"]))
    run["pages"] = json.dumps(sorted([*pages, message.page]))
    run["judged"] = message.model_copy(update={"failures": [], "page": 1}).model_dump_json()
    where = {"repo": message.repo, "run": run["id"], "started": run["started"], "cleared": False}
    rows = [
        failure.model_dump(include=_IN_COLUMNS)
        | {"module": module_of(failure.name), "rest": failure.model_dump_json(exclude=_IN_COLUMNS)}
        | where
        for failure in message.failures
    ]
    if rows:
        store.execute(insert(store.failures), rows)


def _note_results(store: Store, run: dict[str, Any], message: ResultsRecorded) -> None:
    """All the uploads of one attempt at a job become one row."""
    key = {"run": run["id"], **message.model_dump(include={"attempt", "job", "variant", "commit"})}
    part = digest(message.part_id, str(message.offset))
    sets = {"roster": set(message.test_ids), "parts": {part}}
    for name, letter in (("failed", "f"), ("retried", "r")):
        results = zip(message.test_ids, message.outcomes, strict=False)
        sets[name] = {test_id for test_id, outcome in results if outcome == letter}
    at = message.started or moment(run["received"])
    started = seconds(at) * 1000 + at.microsecond // 1000
    took = round(min(sum(filter(lambda each: each > 0, message.seconds)), 1e9) * 1000)
    if old := store.first(store.jobs, **key):
        if rosters.holds(old.parts, part):
            return
        before = old._asdict() | {"roster": rosters.ids_in(store, old.roster)}
        sets = {name: ids | rosters.unpacked(before[name]) for name, ids in sets.items()}
        started, took = min(started, old.started), took + old.milliseconds
    values: dict[str, Any] = {name: rosters.packed(ids) for name, ids in sets.items()}
    values |= {"roster": rosters.roster_of(store, values["roster"]), "tests": len(sets["roster"])}
    store.put(store.jobs, key, **values, repo=message.repo, started=started, milliseconds=took)
    run["branch"], run["commit"] = max(
        (run["branch"], run["commit"]), (message.branch, message.commit)
    )
    if old:
        rosters.drop_if_unused(store, old.roster)


def _settle(store: Store, run: dict[str, Any]) -> None:
    """Work out anew all that follows from what has come so far."""
    counted = RunCounted.parse(run["counted"]) if run["counted"] else None
    judged = VerdictIssued.parse(run["judged"]) if run["judged"] else None
    jobs = store.all(select(store.jobs).filter_by(run=run["id"]))
    logs = notes.about(store, run["repo"], LogJudged, run["run_id"])
    said = [each for each in (counted, judged, *logs) if each]
    attempt = max([each.attempt for each in (*said, *jobs)], default=1)
    times = [seconds(each.started) for each in said if each.started] + [
        j.started // 1000 for j in jobs
    ]
    started = min(times, default=run["received"])

    tests = _faults_of_tests(store, run["id"], jobs)
    ran = [(job.attempt, job.job, job.variant) for job in jobs]
    faults = tests + outcomes.faults_of_logs(logs, tests, ran, attempt)
    standing = {(fault.name, fault.verdict) for fault in faults if not fault.cleared}
    verdicts = Counter(verdict for _, verdict in standing)
    unreadable = sorted({text for each in (counted, judged) if each for text in each.unreadable})
    # Totals and results travel apart from the verdicts. Until they agree, nothing is called green.
    failures = max(
        counted.failed + counted.passed_on_retry if counted else 0,
        sum(len(rosters.unpacked(job.failed + job.retried)) for job in jobs),
    )
    is_judged = judged and len(json.loads(run["pages"])) == judged.pages and len(tests) >= failures
    outcome: RunOutcome = "recovered" if faults else "passed"
    if standing:
        outcome = "failed"
    elif not is_judged:
        outcome = "judging"
    elif unreadable:
        outcome = "incomplete"
    worst = outcomes.gravest(faults)
    place = {"commit": run["commit"], "branch": run["branch"]}
    view = Run(
        **(said[0].model_dump(include={*place, "pull_request"}) if said else place),
        **(counted.model_dump(include=_TOTALS) if counted else {}),
        run_id=run["run_id"],
        started=moment(started),
        attempt=attempt,
        outcome=outcome,
        verdict=worst.verdict if worst else None,
        verdicts={each: verdicts[each] for each in outcomes.GRAVEST_FIRST if verdicts[each]},
        cleared=len({fault.name for fault in faults if fault.cleared}),
        headline=worst.name if worst else "",
        unreadable=unreadable,
    )
    has_moved = started != run["started"]
    run |= view.model_dump(include={"commit", "branch", "outcome"})
    run |= {"started": started, "verdict": view.verdict or "", "body": view.model_dump_json()}
    store.execute(update(store.runs).filter_by(id=run["id"]), run)
    if has_moved:
        store.execute(update(store.failures).filter_by(run=run["id"]), {"started": started})
        notes.date_incidents_of(store, run["repo"], run["run_id"])
    _charge(store, run, faults, jobs)


def _faults_of_tests(store: Store, run: int, jobs: Sequence[Any]) -> list[Fault]:
    table = store.failures

    @cache
    def passed_after(attempt: int, job: str, variant: str) -> set[str]:
        """The tests whose last result in a later attempt of that job was a pass."""
        passed: set[str] = set()
        for later in sorted(jobs, key=lambda each: each.attempt):
            if later.attempt > attempt and (later.job, later.variant) == (job, variant):
                passed |= rosters.unpacked(rosters.ids_in(store, later.roster))
                passed -= rosters.unpacked(later.failed)
        return passed

    faults, changed = [], []
    columns = [column for column in table.c if column.name not in ("message", "rest")]
    for row in store.all(select(*columns).filter_by(run=run)):
        place = row.attempt, row.job, row.variant
        cleared = row.passed_on_retry or row.test_id in passed_after(*place)
        faults.append(
            Fault(*place, row.verdict, row.name, row.test_id, row.passed_on_retry, cleared)
        )
        if cleared != row.cleared:
            changed.append((row.id, cleared))
    for row_id, cleared in changed:
        store.execute(update(table).filter_by(id=row_id), {"cleared": cleared})
    return faults


def _charge(store: Store, run: dict[str, Any], faults: list[Fault], jobs: Sequence[Any]) -> None:
    took: Counter[Place] = Counter()
    for job in jobs:
        took[job.attempt, job.job, job.variant] += job.milliseconds
    where = {"repo": run["repo"], "run": run["id"], "started": run["started"]}
    rows = [
        {**where, "test_id": test_id, "builds": builds, "milliseconds": lost}
        for test_id, (builds, lost) in outcomes.costs(faults, took).items()
    ]
    store.execute(delete(store.costs).filter_by(run=run["id"]))
    if rows:
        store.execute(insert(store.costs), rows)
