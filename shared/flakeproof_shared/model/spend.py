"""The one ledger of what models cost, shared by every process with the same database."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import delete, func, insert, select, update

from flakeproof_shared.database import open_database
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.model import OverBudget
from flakeproof_shared.model.prices import Tokens
from flakeproof_shared.settings import Settings

KEPT_DAYS = 400


class Account(NamedTuple):
    """Whom a call is charged to."""

    repo: str
    job: str
    task: str
    model: str


def today() -> date:
    return datetime.now(UTC).date()


class Spend:
    """A call counts at its highest possible cost until it is settled, so a crash loses nothing."""

    def __init__(self, settings: Settings) -> None:
        database = open_database(settings, "spend", Path(__file__).parent / "migrations")
        self._database, self._calls = database, database.tables["calls"]
        self._budgets = settings.budgets

    def reserve(self, account: Account, dollars: float) -> int:
        """Raises OverBudget unless every budget has room."""
        calls, day = self._calls.c, today()
        scopes = {
            "job": calls.job == account.job,
            "repo_day": (calls.day == day) & (calls.repo == account.repo),
            "day": calls.day == day,
            "month": calls.day >= day.replace(day=1),
        }
        with self._database.writing("budgets") as connection:
            for name, scope in scopes.items():
                spent = connection.scalar(select(func.sum(calls.dollars)).where(scope)) or 0
                if spent + dollars > (budget := getattr(self._budgets, name)):
                    raise OverBudget(
                        f"the model's `{name}` budget of ${budget:g} is used up: ${spent:.4f} is "
                        f"spent, and the next call could cost ${dollars:.4f}",
                        name,
                    )
            connection.execute(delete(self._calls).where(calls.day < day - timedelta(KEPT_DAYS)))
            row = insert(self._calls).values(**account._asdict(), day=day, dollars=dollars)
            return int(connection.execute(row.returning(calls.id)).scalar_one())

    def settle(self, call: int, ending: str, dollars: float, tokens: Tokens | None = None) -> None:
        values = {"ending": ending, "dollars": dollars, **(tokens or Tokens())._asdict()}
        with self._database.writing("budgets") as connection:
            connection.execute(update(self._calls).filter_by(id=call), values)

    def totals(
        self, by: Sequence[str] = (), since: date = date.min, **only: object
    ) -> list[dict[str, Any]]:
        """Sums for each value of the columns `by`, over the calls whose columns are as `only`."""
        calls = self._calls.c
        groups = [calls[name] for name in by]
        sums = [func.coalesce(func.sum(calls[name]), 0).label(name) for name in Tokens._fields]
        query = select(
            *groups,
            func.count().label("calls"),
            func.count(calls.ending).label("settled"),
            *sums,
            func.coalesce(func.sum(calls.dollars), 0.0).label("dollars"),
        ).where(calls.day >= since, *(calls[name] == value for name, value in only.items()))
        with self._database.reading() as connection:
            rows = connection.execute(query.group_by(*groups).order_by(*groups))
            return [dict(row) for row in rows.mappings()]

    def news(self, repo: str) -> SpendChanged:
        day = today()
        [total] = self.totals(repo=repo, day=day)
        tokens = Tokens(*(total[name] for name in Tokens._fields))
        return SpendChanged(
            repo=repo,
            day=datetime.combine(day, time(), UTC),
            revision=self._database.least_revision + total["calls"] + total["settled"],
            calls=total["calls"],
            input_tokens=tokens.prompt,
            output_tokens=tokens.output,
            dollars=total["dollars"],
            budget=self._budgets.repo_day,
        )
