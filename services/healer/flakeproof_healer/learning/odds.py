"""The chance that a model fixes a kind of failure, from how it has fared."""

import time
from typing import Any, Literal, NamedTuple

from sqlalchemy import delete, func, insert, select

from flakeproof_healer.learning.memory import KEPT_DAYS
from flakeproof_shared.database import Database
from flakeproof_shared.messages.repairs import Odds
from flakeproof_shared.settings.models import AgentPolicy
from flakeproof_shared.times import DAY
from flakeproof_shared.vocabulary import Cause

# Older results are forgotten, or a class that once did badly could never recover.
WINDOW = 20


class Kind(NamedTuple):
    model: str
    cause: Cause
    error: str


class Predictor:
    def __init__(self, database: Database, policy: AgentPolicy) -> None:
        self._database, self._table = database, database.tables["model_results"]
        self._policy = policy

    def odds(self, kind: Kind) -> Odds:
        """The mean of a beta posterior, from a uniform prior."""
        row, own = self._table.c, kind._asdict()
        tried = select(row.id, row.result).filter_by(**own).where(row.result != "skipped")
        with self._database.reading() as connection:
            latest = connection.execute(tried.order_by(row.id.desc()).limit(WINDOW)).all()
            since: Any = select(func.count(), func.max(row.id)).filter_by(**own)
            since = since.where(row.id > (latest[0].id if latest else 0))
            skipped, last_skip = connection.execute(since).one()
        fixed = sum(each.result == "fixed" for each in latest)
        chance = (fixed + 1) / (len(latest) + 2)
        return Odds(
            **own,
            tries=len(latest),
            fixed=fixed,
            chance=round(chance, 3),
            skipped=skipped,
            asks_next=chance >= self._policy.least_odds
            or skipped + 1 >= self._policy.explore_every,
            revision=self._database.least_revision + (last_skip or (latest[0].id if latest else 0)),
        )

    def note(self, kind: Kind, result: Literal["fixed", "failed", "skipped"]) -> None:
        row, own, now = self._table.c, kind._asdict(), time.time()
        tried = select(row.id).filter_by(**own).where(row.result != "skipped")
        with self._database.writing("results") as connection:
            connection.execute(insert(self._table), {**own, "result": result, "noted": now})
            first = connection.scalar(tried.order_by(row.id.desc()).offset(WINDOW - 1).limit(1))
            connection.execute(delete(self._table).filter_by(**own).where(row.id < (first or 0)))
            connection.execute(delete(self._table).where(row.noted < now - KEPT_DAYS * DAY))

    def all(self) -> list[Odds]:
        columns = [self._table.c[name] for name in Kind._fields]
        with self._database.reading() as connection:
            kinds = connection.execute(select(*columns).distinct().order_by(*columns)).all()
        return [self.odds(Kind(*kind)) for kind in kinds]
