"""The health of the tests, for Prometheus. Each is a total over all repositories."""

import time
from typing import get_args

from prometheus_client import Gauge
from sqlalchemy import func, select

from flakeproof_api.read_model import notes, tests
from flakeproof_api.read_model.store import Store
from flakeproof_api.views import RunOutcome
from flakeproof_shared.messages.actions import Kind
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import IncidentObserved
from flakeproof_shared.settings.models import Budgets
from flakeproof_shared.times import DAY, moment

_OUTAGE_SECONDS = 3600

TESTS = Gauge("flakeproof_tests", "Tests that are not healthy.", ["status"])
QUARANTINE = Gauge("flakeproof_quarantine_entries", "Tests on a quarantine list.", ["state"])
WAITING = Gauge("flakeproof_waiting_actions", "Actions that wait for a person.", ["kind"])
RUNS = Gauge("flakeproof_day_runs", "Runs of the last 24 hours.", ["outcome"])
BUILDS = Gauge("flakeproof_day_flaky_builds", "Builds that flakes failed in the last 24 hours.")
LOST = Gauge("flakeproof_day_lost_seconds", "Test time that flakes cost in the last 24 hours.")
OUTAGES = Gauge("flakeproof_outages", "Environment incidents with a run in the last hour.")
SPENT = Gauge("flakeproof_spent_today_dollars", "What the model has cost on this day of UTC.")
BUDGET = Gauge("flakeproof_budget_used_ratio", "The share of a budget that is spent.", ["budget"])


def measure_tests(store: Store) -> None:
    now = int(time.time())
    repos = [row.repo for row in store.all(select(store.repositories))]
    for status, count in tests.unhealthy(store).items():
        TESTS.labels(status).set(count)
    states = [entry.state for repo in repos for entry in notes.quarantine(store, repo)]
    for state in ("proposed", "active"):
        QUARANTINE.labels(state).set(states.count(state))

    actions, runs, costs = store.actions.c, store.runs.c, store.costs.c
    waiting = select(actions.kind, func.count()).filter_by(state="waiting").group_by(actions.kind)
    ended = select(runs.outcome, func.count()).group_by(runs.outcome)
    ended = ended.where(runs.repo.in_(repos), runs.started > now - DAY)
    for gauge, labels, query in ((WAITING, Kind, waiting), (RUNS, RunOutcome, ended)):
        counts = store.pairs(query)
        for label in get_args(labels):
            gauge.labels(label).set(counts.get(label, 0))
    totals = select(func.sum(costs.builds), func.sum(costs.milliseconds)).filter_by(test_id="")
    ((builds, lost),) = store.all(totals.where(costs.repo.in_(repos), costs.started > now - DAY))
    BUILDS.set(builds or 0)
    LOST.set((lost or 0) / 1000)

    kept = store.notes.c
    recent = select(kept.body).where(kept.repo.in_(repos), kept.kind == IncidentObserved.KIND)
    rows = store.all(recent.where(kept.at > now - _OUTAGE_SECONDS, kept.words != ""))
    OUTAGES.set(sum(IncidentObserved.parse(row.body).verdict == "environment" for row in rows))


def measure_spend(store: Store, budgets: Budgets) -> None:
    kept, today = store.notes.c, moment(int(time.time())).date()
    month = select(kept.body).where(kept.kind == SpendChanged.KIND, kept.key >= f"{today:%Y-%m}")
    month = month.where(kept.repo.in_(select(store.repositories.c.repo)))
    days = [SpendChanged.parse(row.body) for row in store.all(month)]
    todays = [each.dollars for each in days if each.day.date() == today]
    SPENT.set(sum(todays))
    for name, dollars in {
        "repo_day": max(todays, default=0),
        "day": sum(todays),
        "month": sum(each.dollars for each in days),
    }.items():
        budget = getattr(budgets, name)
        BUDGET.labels(name).set(dollars / budget if budget else 0)
