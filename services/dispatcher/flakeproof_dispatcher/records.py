"""Records by repository, kind and key, in the transaction that the dispatcher has open."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Row, Select, delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.messages.base import Record

R = TypeVar("R", bound=Record)


class Mark(Record):
    """A record of which only the key and the time matter."""


class Records:
    def __init__(self, database: Database) -> None:
        self.tables, self.database = database.tables, database
        self._table = database.tables["records"]
        self._open: Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Within another, it is a part of that one."""
        if self._open:
            yield self._open
            return
        with self.database.writing("records") as self._open:
            try:
                yield self._open
            finally:
                self._open = None

    def run(self, statement: Executable, values: Any = None) -> list[Row[Any]]:
        only_reads = isinstance(statement, Select) and not self._open
        with self.database.reading() if only_reads else self.transaction() as connection:
            result = connection.execute(statement, values)
            return list(result) if result.returns_rows else []

    def put(
        self, repo: str, kind: str, key: str, record: Record, at: float, tag: str = "", **more: int
    ) -> bool:
        """With a `revision`, only if that is higher than the one held. Returns whether it did."""
        which, revision = {"repo": repo, "kind": kind, "key": key}, more.get("revision")
        with self.transaction():
            held = self.run(select(self._table.c.revision).filter_by(**which))
            if held and revision is not None and revision <= held[0].revision:
                return False
            self.drop(repo, kind, key=key)
            row = {"revision": revision or 0, "tag": tag, "at": at}
            self.run(insert(self._table), {**which, **row, "body": record.model_dump_json()})
        return True

    def get(self, repo: str, kind: str, key: str, model: type[R]) -> R | None:
        return next(iter(self.all(repo, kind, model, key=key).values()), None)

    def all(
        self, repo: str, kind: str, model: type[R], last: int | None = None, **where: str
    ) -> dict[str, R]:
        """By key, oldest first. With `last`, only that many of the newest."""
        table = self._table
        query = select(table.c.key, table.c.body).filter_by(repo=repo, kind=kind, **where)
        rows = self.run(query.order_by(table.c.at.desc(), table.c.key.desc()).limit(last))
        return {row.key: model.parse(row.body) for row in reversed(rows)}

    def drop(self, repo: str, kind: str, **where: str) -> None:
        self.run(delete(self._table).filter_by(repo=repo, kind=kind, **where))

    def repos(self, kind: str) -> list[str]:
        query = select(self._table.c.repo).filter_by(kind=kind).distinct()
        return [row.repo for row in self.run(query.order_by(self._table.c.repo))]
