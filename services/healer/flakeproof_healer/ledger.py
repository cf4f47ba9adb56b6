"""Remembers repairs, so that a test which flakes daily is not repaired daily."""

import time
from datetime import datetime

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.messages.repairs import RepairRequested
from flakeproof_shared.vocabulary import RepairOutcome

_REMEMBERED_SECONDS = 14 * 86_400


class Ledger:
    def __init__(self, database: Database) -> None:
        self.engine, self.repairs = database.engine, database.tables["repairs"]

    def tried(self, request: RepairRequested, received: datetime) -> bool:
        """An error, such as a commit from a fork, rules out only that commit.

        What was asked for is done, unless it has been since the request came.
        """
        flake = request.model_dump(include={"repo", "test_id", "signature"})
        with self.engine.begin() as connection:
            expired = self.repairs.c.finished < time.time() - _REMEMBERED_SECONDS
            connection.execute(delete(self.repairs).where(expired))
            rows = connection.execute(select(self.repairs).filter_by(**flake)).all()
        if request.asked:
            since = received.timestamp()
            return any(row.commit == request.commit and row.finished >= since for row in rows)
        return any(row.outcome != "error" or row.commit == request.commit for row in rows)

    def forget(self, request: RepairRequested) -> None:
        test = request.model_dump(include={"repo", "test_id"})
        with self.engine.begin() as connection:
            connection.execute(delete(self.repairs).filter_by(**test))

    def note(self, request: RepairRequested, outcome: RepairOutcome) -> None:
        key = request.model_dump(include={"repo", "test_id", "signature", "commit"})
        with self.engine.begin() as connection:
            connection.execute(delete(self.repairs).filter_by(**key))
            connection.execute(
                insert(self.repairs), {**key, "outcome": outcome, "finished": time.time()}
            )
