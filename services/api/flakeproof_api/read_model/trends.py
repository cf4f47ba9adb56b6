"""Questions about the last so many days."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import case, func, select

from flakeproof_api.read_model.paging import Listing, Paging
from flakeproof_api.read_model.store import Store
from flakeproof_api.read_model.tests import first_second, minutes, view_of
from flakeproof_api.views import Day, Flake, Module, Page
from flakeproof_shared.times import DAY, moment
from flakeproof_shared.vocabulary import GRAVEST_FIRST


def flakes(store: Store, repo: str, days: int, paging: Paging) -> Page[Flake]:
    """Costliest first."""

    def view(row: Any) -> Flake:
        cost = {
            "builds_failed": row.builds,
            "minutes_lost": minutes(row.lost),
            "flakes": row.flakes,
        }
        return Flake(**vars(view_of(row)), **cost)

    costs, tests = store.costs.c, store.tests
    totals = (
        select(
            costs.test_id,
            func.count().label("flakes"),
            func.sum(costs.builds).label("builds"),
            func.sum(costs.milliseconds).label("lost"),
        )
        .where(costs.repo == repo, costs.started >= first_second(days))
        .group_by(costs.test_id)
        .subquery()
    )
    query = select(tests, totals.c.flakes, totals.c.builds, totals.c.lost).join(
        totals, (tests.c.repo == repo) & (tests.c.test_id == totals.c.test_id)
    )
    order = totals.c.builds.desc(), totals.c.lost.desc(), totals.c.flakes.desc(), tests.c.name
    return Listing(store, query, view).ranked(paging, *order)


def modules(store: Store, repo: str, days: int, paging: Paging) -> Page[Module]:
    """Those with the most failures first."""

    def view(row: Any) -> Module:
        verdicts = {each: count for each in GRAVEST_FIRST if (count := getattr(row, each))}
        return Module(module=row.module, failures=row.failures, verdicts=verdicts)

    table = store.failures.c
    total = func.count().label("failures")
    counts = [func.count(case((table.verdict == each, 1))).label(each) for each in GRAVEST_FIRST]
    query = select(table.module, total, *counts).group_by(table.module)
    # The sum keeps the database on the index by module, so that grouping needs no sort.
    query = query.where(table.repo == repo, table.started + 0 >= first_second(days))
    return Listing(store, query, view).ranked(paging, total.desc(), table.module)


def by_day(store: Store, repo: str, days: int) -> list[Day]:
    """Oldest first, with the days on which nothing ran."""
    first, runs, costs = first_second(days), store.runs.c, store.costs.c
    ended: dict[int, Counter[Any]] = defaultdict(Counter)
    day = runs.started // DAY
    counted = select(day, runs.outcome, runs.verdict, func.count()).filter_by(repo=repo)
    for number, outcome, verdict, count in store.all(
        counted.where(runs.started >= first).group_by(day, runs.outcome, runs.verdict)
    ):
        ended[number][verdict or ("passed" if outcome == "passed" else "unknown")] += count
    day = costs.started // DAY
    totals = select(day, func.sum(costs.builds), func.sum(costs.milliseconds)).group_by(day)
    totals = totals.where(costs.repo == repo, costs.started >= first, costs.test_id == "")
    lost = {number: (builds, time) for number, builds, time in store.all(totals)}
    return [
        Day(
            day=moment(number * DAY).date(),
            runs=ended[number].total(),
            passed=ended[number]["passed"],
            verdicts={each: ended[number][each] for each in GRAVEST_FIRST if ended[number][each]},
            builds_failed=lost.get(number, (0, 0))[0],
            minutes_lost=minutes(lost.get(number, (0, 0))[1]),
        )
        for number in range(first // DAY, first // DAY + days)
    ]
