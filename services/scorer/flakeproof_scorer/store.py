"""The scorer's tables, for one repository within one transaction. They hold no raw text."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select

from flakeproof_scorer.history import pack
from flakeproof_shared.database import Database, batches, open_database
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.feedback import FEEDBACK, Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.settings import Settings


def open_store(settings: Settings) -> Database:
    return open_database(settings, "scorer", Path(__file__).parent / "migrations")


class Store:
    def __init__(self, database: Database, connection: Connection, repo: str) -> None:
        self.connection = connection
        self.repo = repo
        tables = database.tables
        self.parts, self.rosters, self.feedback = (
            tables["parts"],
            tables["rosters"],
            tables["feedback"],
        )
        self.unjudged, self.said, self.outbox = tables["unjudged"], tables["said"], tables["outbox"]

    def is_new(self, part: RunRecorded) -> bool:
        if self._holds(self.parts, part_id=part.part_id):
            return False
        # CI's own upload names its jobs otherwise, so a backfill would count its results twice.
        run_id, backfill = part.details.run_id, part.details.backfill
        return not (backfill and self._holds(self.parts, run_id=run_id, backfill=False))

    def add(self, part: RunRecorded) -> None:
        """A part that is not new changes nothing."""
        if not self.is_new(part):
            return
        run_id, backfill = part.details.run_id, part.details.backfill
        # Most runs have the same tests, so a run costs little more than its failures.
        packed = pack(part.test_ids)
        roster = sha256(packed).hexdigest()[:32]
        if not self._holds(self.rosters, roster=roster):
            self._insert(self.rosters, roster=roster, test_ids=packed)
        body = zlib.compress(
            part.model_copy(update={"test_ids": [], "seconds": []}).model_dump_json().encode()
        )
        self._insert(
            self.parts,
            part_id=part.part_id,
            run_id=run_id,
            backfill=backfill,
            roster=roster,
            body=body,
        )
        self.judge_again(run_id)

    def add_feedback(self, feedback: Feedback) -> None:
        """Of two with one key, the later holds, whichever came first."""
        key, at = {"kind": feedback.PREFIX, "key": feedback.key}, feedback.at.timestamp()
        earlier = (
            delete(self.feedback).filter_by(repo=self.repo, **key).where(self.feedback.c.at < at)
        )
        self.connection.execute(earlier)
        if not self._holds(self.feedback, **key):
            run_id = getattr(feedback, "run_id", None)
            self._insert(
                self.feedback, **key, at=at, run_id=run_id, body=feedback.model_dump_json()
            )
            self.judge_again(run_id or "")

    def feedback_after(self, row_id: int) -> Iterator[tuple[int, Feedback]]:
        for row in self._rows_after(self.feedback, row_id):
            yield row.id, FEEDBACK[row.kind].parse(row.body)

    def judge_again(self, run_id: str = "", due: float = 0) -> None:
        self._insert(self.unjudged, run_id=run_id, due=due)

    def take_unjudged(self) -> set[str]:
        """The runs with parts that came since this was last asked."""
        ours = delete(self.unjudged).filter_by(repo=self.repo)
        return set(self.connection.scalars(ours.returning(self.unjudged.c.run_id)))

    def oldest_id(self) -> int | None:
        ours = select(self.parts.c.id).where(self.parts.c.repo == self.repo)
        oldest: int | None = self.connection.scalar(ours.order_by(self.parts.c.id).limit(1))
        return oldest

    def parts_after(self, row_id: int) -> Iterator[tuple[int, RunRecorded, bytes]]:
        """Each part's row id, the part, and its packed test ids."""

        @cache
        def test_ids(roster: str) -> bytes:
            wanted = select(self.rosters.c.test_ids).filter_by(repo=self.repo, roster=roster)
            return bytes(self.connection.scalars(wanted).one())

        for row in self._rows_after(self.parts, row_id):
            yield row.id, RunRecorded.parse(zlib.decompress(row.body)), test_ids(row.roster)

    def drop_runs(self, run_ids: Collection[str]) -> None:
        self._delete(self.parts, "run_id", run_ids)
        self._delete(self.feedback, "run_id", run_ids)
        in_use = select(self.parts.c.roster).where(self.parts.c.repo == self.repo)
        unused = delete(self.rosters).filter_by(repo=self.repo)
        self.connection.execute(unused.where(self.rosters.c.roster.not_in(in_use)))

    def keys_said(self, kind: str) -> set[str]:
        wanted = select(self.said.c.key).filter_by(repo=self.repo, kind=kind)
        return set(self.connection.scalars(wanted))

    def revise(self, kind: str, gists: Mapping[str, str]) -> dict[str, int]:
        """Note what is now true of each key. Return the new revision of those that changed."""
        before: dict[str, tuple[str, int]] = {}
        for keys in batches(gists):
            known = select(self.said).filter_by(repo=self.repo, kind=kind)
            rows = self.connection.execute(known.where(self.said.c.key.in_(keys)))
            before.update((row.key, (row.gist, row.revision)) for row in rows)
        revisions = {
            key: revision + 1
            for key, gist in gists.items()
            for old_gist, revision in [before.get(key, (None, 0))]
            if gist != old_gist
        }
        if revisions:
            self.forget(kind, revisions.keys() & before.keys())
            new_rows = [
                {"key": key, "gist": gists[key], "revision": revision}
                for key, revision in revisions.items()
            ]
            self.connection.execute(insert(self.said).values(repo=self.repo, kind=kind), new_rows)
        return revisions

    def forget(self, kind: str, keys: Collection[str]) -> None:
        self._delete(self.said, "key", keys, kind=kind)

    def queue(self, messages: Iterable[Message]) -> None:
        """They are sent if and only if the transaction commits."""
        for message in messages:
            row = {"subject": message.subject, "body": message.model_dump_json().encode()}
            self.connection.execute(insert(self.outbox), row)

    def _rows_after(self, table: Table, row_id: int) -> Iterable[Any]:
        newer = select(table).where(table.c.repo == self.repo, table.c.id > row_id)
        return self.connection.execute(newer.order_by(table.c.id))

    def _holds(self, table: Table, **values: object) -> bool:
        found = select(table.c.repo).filter_by(repo=self.repo, **values)
        return self.connection.scalar(found) is not None

    def _insert(self, table: Table, **values: object) -> None:
        self.connection.execute(insert(table), {"repo": self.repo, **values})

    def _delete(self, table: Table, column: str, values: Collection[str], **also: str) -> None:
        ours = delete(table).filter_by(repo=self.repo, **also)
        for batch in batches(values):
            self.connection.execute(ours.where(table.c[column].in_(batch)))


def unjudged_repos(database: Database, now: float) -> list[str]:
    unjudged = database.tables["unjudged"]
    with database.reading() as connection:
        due = select(unjudged.c.repo).where(unjudged.c.due <= now)
        return list(connection.scalars(due.distinct()))
