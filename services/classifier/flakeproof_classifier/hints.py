"""Related incidents. They join a verdict's evidence after it is reached, so they cannot sway it."""

import time

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database, batches
from flakeproof_shared.messages.follow_ups import HINT, IncidentsRelated
from flakeproof_shared.messages.verdicts import VerdictIssued
from flakeproof_shared.times import DAY

_KEPT_SECONDS = 90 * DAY


class Hints:
    def __init__(self, database: Database) -> None:
        self.database, self.table = database, database.tables["hints"]

    def note(self, related: IncidentsRelated) -> None:
        key = related.model_dump(include={"repo", "test_id", "signature"})
        at, table = related.at.timestamp(), self.table
        with self.database.writing(related.repo) as connection:
            connection.execute(delete(table).where(table.c.at < time.time() - _KEPT_SECONDS))
            connection.execute(delete(table).filter_by(**key).where(table.c.at < at))
            if not connection.execute(select(table).filter_by(**key)).first():
                row = {**key, "at": at, "body": related.model_dump_json()}
                connection.execute(insert(table), row)

    def added_to(self, repo: str, issued: list[VerdictIssued]) -> list[VerdictIssued]:
        ours = select(self.table).filter_by(repo=repo)
        with self.database.reading() as connection:
            hinted = set(connection.scalars(select(self.table.c.test_id).filter_by(repo=repo)))
            failed = {each.test_id for run in issued if hinted for each in run.failures}
            known = {
                (row.test_id, row.signature): [
                    f"{HINT}{each}" for each in IncidentsRelated.parse(row.body).incidents
                ]
                for ids in batches(hinted & failed)
                for row in connection.execute(ours.where(self.table.c.test_id.in_(ids)))
            }
        if not known:
            return issued
        return [run.with_evidence(lambda f: known.get((f.test_id, f.signature))) for run in issued]
