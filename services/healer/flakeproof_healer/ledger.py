"""Remembers repairs, so that a test which flakes daily is not repaired daily."""

import time
from contextlib import AbstractContextManager
from datetime import datetime

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.messages.repairs import Repair, RepairRequested
from flakeproof_shared.times import DAY

_REMEMBERED_SECONDS = 14 * DAY
_POSTPONED_SECONDS = DAY


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database, self.repairs = database, database.tables["repairs"]

    def repairing(self, request: RepairRequested) -> AbstractContextManager[bool]:
        """The test's turn, from before `tried` until after `note`. False if a replica has it."""
        return self.database.alone(f"{request.repo} {request.test_id}", wait=False)

    def confirm_turn(self, request: RepairRequested) -> None:
        """Raises DatabaseAway if the turn was lost, so that only its next holder publishes."""
        with self.database.writing(request.repo):
            pass

    def tried(self, request: RepairRequested, received: datetime) -> bool:
        """An error, such as a commit from a fork, rules out only that commit.

        A repair that an outage or a spent budget cut short is due again after a day.
        What was asked for is done, unless it has been since the request came.
        """
        flake = request.model_dump(include={"repo", "test_id", "signature"})
        with self.database.writing(request.repo) as connection:
            expired = self.repairs.c.finished < time.time() - _REMEMBERED_SECONDS
            connection.execute(delete(self.repairs).where(expired))
            rows = connection.execute(select(self.repairs).filter_by(**flake)).all()
        if request.asked:
            since = received.timestamp()
            return any(row.commit == request.commit and row.finished >= since for row in rows)
        due = time.time() - _POSTPONED_SECONDS
        rows = [row for row in rows if row.outcome != "postponed" or row.finished > due]
        return any(row.outcome != "error" or row.commit == request.commit for row in rows)

    def forget(self, request: RepairRequested) -> None:
        test = request.model_dump(include={"repo", "test_id"})
        with self.database.writing(request.repo) as connection:
            connection.execute(delete(self.repairs).filter_by(**test))

    def note(self, request: RepairRequested, repair: Repair) -> None:
        is_cut_short = repair.model and repair.model_result == "unavailable"
        outcome = "postponed" if is_cut_short else repair.outcome
        key = request.model_dump(include={"repo", "test_id", "signature", "commit"})
        with self.database.writing(request.repo) as connection:
            connection.execute(delete(self.repairs).filter_by(**key))
            connection.execute(
                insert(self.repairs), {**key, "outcome": outcome, "finished": time.time()}
            )
