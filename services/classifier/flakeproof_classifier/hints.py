"""Related incidents. They join a verdict's evidence after it is reached, so they cannot sway it."""

import time

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database, batches
from flakeproof_shared.messages.follow_ups import HINT, IncidentsRelated
from flakeproof_shared.messages.verdicts import VerdictIssued

_KEPT_SECONDS = 90 * 86_400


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

    def added_to(self, issued: VerdictIssued) -> VerdictIssued:
        ours = select(self.table).filter_by(repo=issued.repo)
        with self.database.reading() as connection:
            known = {
                (row.test_id, row.signature): [
                    f"{HINT}{each}" for each in IncidentsRelated.parse(row.body).incidents
                ]
                for ids in batches({each.test_id for each in issued.failures})
                for row in connection.execute(ours.where(self.table.c.test_id.in_(ids)))
            }
        failures = [
            each.model_copy(update={"evidence": each.evidence + hints}) if hints else each
            for each in issued.failures
            for hints in [known.get((each.test_id, each.signature))]
        ]
        return issued.model_copy(update={"failures": failures})
