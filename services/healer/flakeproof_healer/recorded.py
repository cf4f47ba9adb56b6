"""How CI ran the tests that failed. The only table with raw text, so it is not kept for long."""

import time
import zlib

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.messages.orders import OrderRecorded
from flakeproof_shared.messages.repairs import RepairRequested
from flakeproof_shared.messages.runs import PytestOrder
from flakeproof_shared.times import DAY


class Orders:
    def __init__(self, database: Database, kept_days: float) -> None:
        self.database, self.table = database, database.tables["orders"]
        self.kept_seconds = kept_days * DAY

    def note(self, recorded: OrderRecorded) -> None:
        body = zlib.compress(recorded.model_dump_json().encode())
        row = {"repo": recorded.repo, "commit": recorded.commit, "body": body}
        with self.database.writing(recorded.repo) as connection:
            connection.execute(delete(self.table).filter_by(**row))
            connection.execute(insert(self.table), {**row, "noted": time.time()})

    def of(self, request: RepairRequested) -> PytestOrder | None:
        wanted = select(self.table.c.body).filter_by(repo=request.repo, commit=request.commit)
        with self.database.reading() as connection:
            bodies = connection.scalars(wanted.order_by(self.table.c.id)).all()
        recorded = (OrderRecorded.parse(zlib.decompress(body)) for body in bodies)
        return next((each.order for each in recorded if request.test_id in each.test_ids), None)

    def forget_old(self) -> None:
        with self.database.writing("old orders") as connection:
            old = self.table.c.noted < time.time() - self.kept_seconds
            connection.execute(delete(self.table).where(old))
