"""Drops what is old, by when it was received: past history that is sent today stays as long."""

import time

from sqlalchemy import delete, select

from flakeproof_api.read_model import rosters
from flakeproof_api.read_model.store import ReadModel, Store
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import IncidentObserved
from flakeproof_shared.times import DAY

KEPT_DAYS = 90
KEPT_RUNS = 20_000
# New messages wait while old runs are dropped.
_RUNS_AT_ONCE = 200
_TURN_SECONDS, _ROUND_SECONDS = 1, 600
_DATED = [each.KIND for each in (IncidentObserved, RepairFinished, SpendChanged)]
_ENDED = ("done", "rejected", "withdrawn", "superseded", "merged", "closed")


class Retention:
    """Goes round the repositories every few minutes, in short turns."""

    def __init__(self, model: ReadModel) -> None:
        self._model, self._round_at = model, 0.0
        self._left: list[str] = []

    def go_on(self) -> None:
        began = time.monotonic()
        if not self._left and began >= self._round_at:
            with self._model.reading() as store:
                self._left = [row.repo for row in store.all(select(store.repositories))]
            self._round_at = began + _ROUND_SECONDS
        while self._left and time.monotonic() < began + _TURN_SECONDS:
            repo = self._left.pop()
            with self._model.writing(repo) as store:
                if drop_old(store, repo, int(time.time())):
                    self._left.insert(0, repo)


def drop_old(store: Store, repo: str, now: int) -> bool:
    """Returns whether more is left to drop."""
    long_ago, runs, notes = now - KEPT_DAYS * DAY, store.runs.c, store.notes.c
    its_runs = select(runs.id, runs.run_id).filter_by(repo=repo).limit(_RUNS_AT_ONCE)
    old = store.pairs(its_runs.where(runs.received < long_ago)) or store.pairs(
        its_runs.order_by(runs.started.desc(), runs.id.desc()).offset(KEPT_RUNS)
    )
    if old:
        _drop_runs(store, repo, old)
        return True

    is_old = (notes.repo == repo) & notes.kind.in_(_DATED) & (notes.received < long_ago)
    links = delete(store.links).filter_by(repo=repo)
    store.execute(links.where(store.links.c.key.in_(select(notes.key).where(is_old))))
    store.execute(delete(store.notes).where(is_old))
    healthy = delete(store.tests).filter_by(repo=repo, status="healthy")
    store.execute(healthy.where(store.tests.c.day < long_ago // DAY))
    actions = store.actions.c
    is_over = (actions.repo == repo) & actions.state.in_(_ENDED) & (actions.at < long_ago)
    its_steps = store.steps.c.action_id.in_(select(actions.action_id).where(is_over))
    store.execute(delete(store.steps).where(its_steps))
    store.execute(delete(store.actions).where(is_over))
    return False


def _drop_runs(store: Store, repo: str, run_ids: dict[int, str]) -> None:
    used = store.among(select(store.jobs.c.roster).distinct(), store.jobs.c.run, run_ids)
    for table in (store.jobs, store.failures, store.costs):
        store.drop(table.c.run, run_ids)
    store.drop(store.runs.c.id, run_ids)
    rosters.drop_unused(store, [row.roster for row in used])
    of_logs = {"repo": repo, "kind": LogJudged.KIND}
    of_runs = store.links.c.about.in_(run_ids.values())
    keys = select(store.links.c.key).filter_by(**of_logs).where(of_runs)
    store.execute(delete(store.notes).filter_by(**of_logs).where(store.notes.c.key.in_(keys)))
    store.execute(delete(store.links).filter_by(**of_logs).where(of_runs))
