"""The advisor's tables, for one repository within one transaction. They hold no raw text."""

from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select

from flakeproof_advisor.history import History, Notes, Part, part_of
from flakeproof_shared.database import Database, batches, open_database
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.messages.advice import NamesRead
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

KEPT_RUNS = 500
_NAME_SECONDS = 7 * DAY
"""How much older than the newest a name may be, once no kept run has its test."""


def open_store(settings: Settings) -> Database:
    return open_database(settings, "advisor", Path(__file__).parent / "migrations")


class Store:
    def __init__(self, database: Database, connection: Connection, repo: str) -> None:
        self.connection, self.repo, self.tables = connection, repo, database.tables
        self._database = database

    def add(self, runs: Sequence[RunRecorded]) -> None:
        """A part that is here already changes nothing."""
        parts = self.tables["parts"]
        wanted = [run for run in runs if run.roster and not run.details.fork]
        known = select(parts.c.part_id, parts.c.run_id, parts.c.backfill).filter_by(repo=self.repo)
        of_runs = parts.c.run_id.in_({run.details.run_id for run in wanted})
        held = self.connection.execute(known.where(of_runs)).all()
        # CI's own upload names its jobs otherwise, so the same results would count twice.
        live = {row.run_id for row in held if not row.backfill}
        live |= {run.details.run_id for run in wanted if not run.details.backfill}
        replaced = [row.part_id for row in held if row.backfill and row.run_id in live]
        self._delete_among("parts", "part_id", replaced)
        kept = {row.part_id for row in held}.difference(replaced)
        rosters, rows = {}, {}
        for run in wanted:
            run_id, backfill = run.details.run_id, run.details.backfill
            if run.part_id not in kept and not (backfill and run_id in live):
                notes, ids, seconds = part_of(run)
                rosters[roster := sha256(ids).hexdigest()[:32]] = ids
                columns = notes.model_dump_json(), seconds.astype("<f4").tobytes()
                rows[run.part_id] = (
                    *(self.repo, run.part_id, run_id, backfill, notes.time, roster),
                    *columns,
                )
        for roster, ids in rosters.items():
            if not self._holds("rosters", roster=roster):
                self._insert("rosters", roster=roster, test_ids=ids)
        names = "repo part_id run_id backfill time roster notes seconds"
        insert_rows(self.connection, parts, names, rows.values(), key="repo part_id")
        if rows and not self._holds("unadvised"):
            self._insert("unadvised")

    def name(self, read: NamesRead) -> None:
        at = read.at.timestamp()
        rows = {test.test_id: (self.repo, test.test_id, test.name, at) for test in read.tests}
        table, key = self.tables["names"], "repo test_id"
        insert_rows(self.connection, table, f"{key} name at", rows.values(), key)

    def history(self, default_branches: Collection[str]) -> History:
        """Of the latest runs. Older ones are dropped."""
        self._drop_old_runs()
        rosters = dict(self._rows("rosters", "roster", "test_ids"))
        parts = (
            Part(Notes.parse(notes), rosters[roster], np.frombuffer(seconds, "<f4"))
            for notes, roster, seconds in self._rows("parts", "notes", "roster", "seconds")
        )
        history = History(parts, dict(self._rows("names", "test_id", "name")), default_branches)
        dates = dict(self._rows("names", "test_id", "at"))
        old = max(dates.values(), default=0) - _NAME_SECONDS
        self._delete_among(
            "names", "test_id", [i for i in dates.keys() - history.ids if dates[i] < old]
        )
        return history

    def mark_advised(self) -> None:
        self._delete("unadvised")

    def revise(self, question: str, gist: str) -> int | None:
        """The next revision of an answer, or None if it has not changed. "" is no news."""
        said = self.tables["said"]
        row = self.connection.execute(
            select(said).filter_by(repo=self.repo, question=question)
        ).first()
        is_restored = row and row.revision < self._database.least_revision
        if gist == (row.gist if row else "") and not is_restored:
            return None
        revision = self._database.next_revision(row.revision if row else 0)
        self._delete("said", question=question)
        self._insert("said", question=question, gist=gist, revision=revision)
        return revision

    def queue(self, messages: Iterable[Message]) -> None:
        """They are sent if and only if the transaction commits."""
        for message in messages:
            row = {"subject": message.subject, "body": message.as_bytes()}
            self.connection.execute(insert(self.tables["outbox"]), row)

    def _drop_old_runs(self) -> None:
        parts, rosters = self.tables["parts"], self.tables["rosters"]
        runs = select(parts.c.run_id).filter_by(repo=self.repo).group_by(parts.c.run_id)
        newest_first = runs.order_by(func.min(parts.c.time).desc(), parts.c.run_id)
        if old := self.connection.scalars(newest_first.offset(KEPT_RUNS)).all():
            self._delete_among("parts", "run_id", old)
            in_use = select(parts.c.roster).filter_by(repo=self.repo)
            unused = delete(rosters).filter_by(repo=self.repo)
            self.connection.execute(unused.where(rosters.c.roster.not_in(in_use)))

    def _rows(self, table: str, *columns: str) -> list[tuple[Any, ...]]:
        wanted = select(*(self.tables[table].c[name] for name in columns))
        return list(map(tuple, self.connection.execute(wanted.filter_by(repo=self.repo))))

    def _holds(self, table: str, **values: object) -> bool:
        found = select(self.tables[table].c.repo).filter_by(repo=self.repo, **values)
        return self.connection.scalar(found.limit(1)) is not None

    def _insert(self, table: str, **values: object) -> None:
        self.connection.execute(insert(self.tables[table]), {"repo": self.repo, **values})

    def _delete(self, table: str, **values: object) -> None:
        self.connection.execute(delete(self.tables[table]).filter_by(repo=self.repo, **values))

    def _delete_among(self, table: str, column: str, values: Iterable[str]) -> None:
        ours = delete(self.tables[table]).filter_by(repo=self.repo)
        for batch in batches(values):
            self.connection.execute(ours.where(self.tables[table].c[column].in_(batch)))
