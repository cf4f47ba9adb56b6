"""The scorer's tables, for one repository within one transaction. They hold no raw text."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from flakeproof_shared.database import Database, batches, open_database
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.feedback import FEEDBACK, Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.settings import Settings

_ROWS_AT_ONCE = 200


def open_store(settings: Settings) -> Database:
    return open_database(settings, "scorer", Path(__file__).parent / "migrations")


@dataclass
class Progress:
    """How far a repository has been judged, by whichever replica."""

    turn: int = 0
    """Counts the judgings."""
    part: int = 0
    feedback: int = 0
    """The ids of the last rows that were judged."""
    drops: int = 0
    """Counts the times that old runs were dropped."""
    due: float | None = None
    """When it needs judging again: 0 if there are new rows."""


class Store:
    def __init__(self, database: Database, connection: Connection, repo: str) -> None:
        self.database, self.connection, self.repo = database, connection, repo
        self.parts, self.rosters, self.feedback, self.repos = (
            database.tables[name] for name in ("parts", "rosters", "feedback", "repos")
        )

    def new_among(self, parts: Sequence[RunRecorded]) -> list[RunRecorded]:
        known = self._known(self.parts, "part_id", [part.part_id for part in parts])
        # CI's own upload names its jobs otherwise, so a backfill would count its results twice.
        backfilled = [digest(part.details.run_id) for part in parts if part.details.backfill]
        uploaded = self._known(self.parts, "run", backfilled, backfill=False)
        new = []
        for part in parts:
            run, backfill = digest(part.details.run_id), part.details.backfill
            if part.part_id not in known and not (backfill and run in uploaded):
                new.append(part)
                known.add(part.part_id)
                uploaded.update(() if backfill else [run])
        return new

    def add(self, parts: Sequence[RunRecorded]) -> list[RunRecorded]:
        """Return those that were new. The others change nothing."""
        if not (parts := self.new_among(parts)):
            return []
        # Most runs have the same tests, so a run costs little more than its failures.
        names = {ids: sha256(ids).hexdigest()[:32] for ids in {part.roster for part in parts}}
        known = self._known(self.rosters, "roster", names.values())
        rosters = ((self.repo, name, ids) for ids, name in names.items() if name not in known)
        insert_rows(self.connection, self.rosters, "repo roster test_ids", rosters)
        rows = (
            (self.repo, part.part_id, digest(run_id), backfill, names[part.roster], _body_of(part))
            for part in parts
            for run_id, backfill in [(part.details.run_id, part.details.backfill)]
        )
        insert_rows(self.connection, self.parts, "repo part_id run backfill roster body", rows)
        self._make_due()
        return parts

    def add_feedback(self, feedback: Feedback) -> None:
        """Of two with one key, the later holds, whichever came first."""
        kind, key, at = feedback.PREFIX, digest(feedback.key), feedback.at.timestamp()
        earlier = delete(self.feedback).where(self.feedback.c.at < at)
        self.connection.execute(earlier.filter_by(repo=self.repo, kind=kind, key=key))
        if not self._known(self.feedback, "key", [key], kind=kind):
            run = digest(feedback.run_id) if hasattr(feedback, "run_id") else None
            row = self.repo, kind, key, at, run, feedback.model_dump_json()
            insert_rows(self.connection, self.feedback, "repo kind key at run body", [row])
            self._make_due()

    def progress(self) -> Progress:
        columns = self.repos.c[tuple(vars(Progress()))]
        return Progress(*self.connection.execute(select(*columns).filter_by(repo=self.repo)).one())

    def save(self, progress: Progress) -> None:
        self.connection.execute(update(self.repos).filter_by(repo=self.repo), vars(progress))

    def feedback_after(self, row_id: int) -> Iterator[tuple[int, Feedback]]:
        for row in self._rows_after(self.feedback, row_id):
            yield row.id, FEEDBACK[row.kind].parse(row.body)

    def parts_after(
        self, row_id: int, at_hand: Iterable[RunRecorded] = ()
    ) -> Iterator[tuple[int, RunRecorded]]:
        """Those `at_hand`, which `add` has returned, are not read again."""

        @lru_cache(maxsize=256)
        def test_ids(roster: str) -> bytes:
            wanted = select(self.rosters.c.test_ids).filter_by(repo=self.repo, roster=roster)
            return bytes(self.connection.scalars(wanted).one())

        def read(row: Any) -> RunRecorded:
            return _part_in(row.body).model_copy(update={"roster": test_ids(row.roster)})

        known = {part.part_id: part for part in at_hand if part.repo == self.repo}
        for row in self._rows_after(self.parts, row_id):
            yield row.id, known.get(row.part_id) or read(row)

    def part(self, row_id: int) -> RunRecorded:
        """Without its roster."""
        wanted = select(self.parts.c.body).filter_by(id=row_id)
        return _part_in(self.connection.scalars(wanted).one())

    def drop_runs(self, run_ids: Collection[str]) -> None:
        runs = [digest(run_id) for run_id in run_ids]
        self.delete(self.parts, "run", runs)
        self.delete(self.feedback, "run", runs)
        in_use = select(self.parts.c.roster).where(self.parts.c.repo == self.repo)
        unused = delete(self.rosters).filter_by(repo=self.repo)
        self.connection.execute(unused.where(self.rosters.c.roster.not_in(in_use)))

    def queue(self, messages: Iterable[Message]) -> None:
        """They are sent if and only if the transaction commits."""
        rows = ((message.subject, message.as_bytes()) for message in messages)
        insert_rows(self.connection, self.database.tables["outbox"], "subject body", rows)

    def delete(self, table: Table, column: str, values: Collection[str], **also: str) -> None:
        for batch in batches(values):
            ours = delete(table).filter_by(repo=self.repo, **also)
            self.connection.execute(ours.where(table.c[column].in_(batch)))

    def _make_due(self) -> None:
        due = update(self.repos).filter_by(repo=self.repo)
        if not self.connection.execute(due, {"due": 0}).rowcount:
            self.connection.execute(
                insert(self.repos), {"repo": self.repo, **vars(Progress(due=0))}
            )

    def _rows_after(self, table: Table, row_id: int) -> Iterator[Any]:
        ours = select(table).filter_by(repo=self.repo).order_by(table.c.id).limit(_ROWS_AT_ONCE)
        while True:
            rows = self.connection.execute(ours.where(table.c.id > row_id)).all()
            yield from rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            row_id = rows[-1].id

    def _known(
        self, table: Table, column: str, values: Collection[str], **also: object
    ) -> set[str]:
        """Those of a few values that the table holds."""
        if not values:
            return set()
        found = select(table.c[column]).filter_by(repo=self.repo, **also)
        return set(self.connection.scalars(found.where(table.c[column].in_(values))))


def _body_of(part: RunRecorded) -> bytes:
    rest = part.model_copy(update={"roster": b"", "seconds": []})
    return zlib.compress(rest.as_bytes(), level=1)


def _part_in(body: bytes) -> RunRecorded:
    return RunRecorded.parse(zlib.decompress(body))


def due_repos(database: Database, now: float) -> list[str]:
    repos = database.tables["repos"]
    with database.reading() as connection:
        return list(connection.scalars(select(repos.c.repo).where(repos.c.due <= now)))
