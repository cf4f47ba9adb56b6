"""Questions about tests."""

import time
from typing import Any

from sqlalchemy import func, or_, select, tuple_

from flakeproof_api.read_model import notes, rosters, runs
from flakeproof_api.read_model.paging import Listing, Paging
from flakeproof_api.read_model.store import Store
from flakeproof_api.read_model.writing import PLACES_A_STATUS, WORST_FIRST
from flakeproof_api.views import Page, Result, ResultOutcome, Signature, Test, TestDetail
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.verdicts import Standing
from flakeproof_shared.times import DAY, moment
from flakeproof_shared.vocabulary import Status

COST_DAYS = 30
_SIGNATURES = 10
# A page of history ends after so much searching, even if it has found little.
_MOST_JOBS, _MOST_ROSTER_BYTES = 5000, 24 << 20


def page(
    store: Store, repo: str, paging: Paging, status: Status | None = None, name: str | None = None
) -> Page[Test]:
    """`name` is a part of the name, or the whole of it before redaction, or an id."""
    table = store.tests
    query = select(table).filter_by(repo=repo)
    if status:
        first = WORST_FIRST.index(status) * PLACES_A_STATUS
        query = query.where(table.c.place.between(first, first + PLACES_A_STATUS - 1))
    if name:
        is_it = table.c.test_id.in_([name, id_of_test(name)])
        query = query.where(or_(table.c.name.icontains(name, autoescape=True), is_it))
    return Listing(store, query, view_of).ranked(paging, *table.c["place", "initials", "name"])


def view_of(row: Any) -> Test:
    probability = Standing.parse(row.standing).flake_probability if row.standing else None
    return Test(
        test_id=row.test_id, name=row.name, status=row.status, flake_probability=probability
    )


def unhealthy(store: Store, repo: str | None = None) -> dict[Status, int]:
    table, names = store.tests, store.repositories.c.repo
    where = table.c.repo.in_([repo] if repo else select(names))
    below = table.c.place < WORST_FIRST.index("healthy") * PLACES_A_STATUS
    counted = select(table.c.status, func.count()).where(where, below).group_by(table.c.status)
    return dict.fromkeys(WORST_FIRST[:-1], 0) | store.pairs(counted)


def detail(store: Store, repo: str, test_id: str) -> TestDetail | None:
    row = store.first(store.tests, repo=repo, test_id=test_id)
    if row is None:
        return None
    costs = store.costs.c
    totals = select(func.count(), func.sum(costs.builds), func.sum(costs.milliseconds))
    lately = costs.started >= first_second(COST_DAYS)
    ((flakes, builds, lost),) = store.all(
        totals.filter_by(repo=repo, test_id=test_id).where(lately)
    )
    repairs = notes.repairs(store, repo, Paging(20), test_id).items
    entries = notes.quarantine(store, repo)
    return TestDetail(
        **vars(view_of(row)),
        flakes=flakes,
        builds_failed=builds or 0,
        minutes_lost=minutes(lost),
        standing=Standing.parse(row.standing) if row.standing else None,
        signatures=_signatures(store, repo, test_id),
        quarantine=next((entry for entry in entries if entry.test_id == test_id), None),
        root_cause=next((repair for repair in repairs if repair.cause != "unknown"), None),
    )


def first_second(days: int) -> int:
    """Of so many days of UTC, of which today is the last."""
    return (int(time.time()) // DAY - days + 1) * DAY


def minutes(milliseconds: int | None) -> float:
    return round((milliseconds or 0) / 60_000, 2)


def _signatures(store: Store, repo: str, test_id: str) -> list[Signature]:
    table = store.failures.c
    first, last = func.min(table.started), func.max(table.started)
    grouped = select(table.signature, func.count(), first).filter_by(repo=repo, test_id=test_id)
    rows = store.all(grouped.group_by(table.signature).order_by(last.desc()).limit(_SIGNATURES))
    return [
        Signature(signature=signature, failures=count, first_seen=moment(began), latest=latest)
        for signature, count, began in rows
        for latest in runs.failures(
            store, repo, Paging(1), test_id=test_id, signature=signature
        ).items
    ]


def history(store: Store, repo: str, test_id: str, paging: Paging) -> Page[Result]:
    """Its result in each job that ran it, newest first."""
    jobs = store.jobs.c
    query = select(jobs.id, jobs.started, jobs.roster).filter_by(repo=repo)
    if paging.cursor:
        query = query.where(tuple_(jobs.started, jobs.id) < paging.numbers)
    ran_in: dict[int, bool] = {}
    found: list[int] = []
    read, passed, cursor = 0, None, None
    query = query.order_by(jobs.started.desc(), jobs.id.desc()).limit(_MOST_JOBS + 1)
    with store.execute(query) as newest_first:
        for count, (job, started, roster) in enumerate(newest_first):
            if len(found) == paging.limit or count == _MOST_JOBS or read > _MOST_ROSTER_BYTES:
                cursor = passed
                break
            if roster not in ran_in:
                ids = rosters.ids_in(store, roster)
                ran_in[roster], read = rosters.holds(ids, test_id), read + len(ids) + 10_000
            found += [job] * ran_in[roster]
            passed = f"{started}_{job}"
    return Page(items=_results(store, repo, test_id, found), next=cursor)


def _results(store: Store, repo: str, test_id: str, job_ids: list[int]) -> list[Result]:
    jobs, failures = store.jobs, store.failures.c
    query = select(jobs, store.runs.c.run_id, store.runs.c.branch).where(jobs.c.id.in_(job_ids))
    rows = store.all(query.join(store.runs, store.runs.c.id == jobs.c.run))
    failed_in = {row.run for row in rows if rosters.holds(row.failed + row.retried, test_id)}
    place = failures.run, failures.attempt, failures.job, failures.variant
    judged = select(*place, failures.verdict).filter_by(repo=repo, test_id=test_id)
    verdicts = {
        row[:4]: row.verdict for row in store.all(judged.where(failures.run.in_(failed_in)))
    }
    results = []
    for row in sorted(rows, key=lambda row: (row.started, row.attempt, row.id), reverse=True):
        outcome: ResultOutcome = (
            "passed_on_retry" if rosters.holds(row.retried, test_id) else "passed"
        )
        judgement = {
            "outcome": "failed" if rosters.holds(row.failed, test_id) else outcome,
            "verdict": verdicts.get((row.run, row.attempt, row.job, row.variant)),
            "started": moment(row.started // 1000),
        }
        results.append(Result(**row._asdict() | judgement))
    return results


def names(store: Store, repo: str, test_ids: list[str]) -> dict[str, str]:
    table = store.tests.c
    query = select(table.test_id, table.name).where(table.repo == repo, table.test_id.in_(test_ids))
    return store.pairs(query)
