"""Records by repository, kind and key, in the transaction that the dispatcher has open."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Executable, Row, Select, delete, select

from flakeproof_shared.database import Database
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.messages.base import Record

R = TypeVar("R", bound=Record)

_KEY = "repo kind key"
_COLUMNS = f"{_KEY} body at tag revision"


class Mark(Record):
    """A record of which only the key and the time matter."""


class Revision(NamedTuple):
    key: str
    record: Record
    at: float
    tag: str = ""
    number: int = 0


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

    def put(self, repo: str, kind: str, key: str, record: Record, at: float, tag: str = "") -> None:
        with self.transaction() as connection:
            row = repo, kind, key, record.model_dump_json(), at, tag, 0
            insert_rows(connection, self._table, _COLUMNS, [row], _KEY)

    def revise(self, repo: str, kind: str, revisions: Iterable[Revision]) -> set[str]:
        """Keeps those that are higher than the ones held, and returns their keys."""
        in_order = sorted(revisions, key=lambda each: -each.number)
        highest = {each.key: each for each in reversed(in_order)}
        rows = [
            (repo, kind, key, it.model_dump_json(), *rest) for key, it, *rest in highest.values()
        ]
        is_higher = "excluded.revision > records.revision"
        with self.transaction() as connection:
            kept = insert_rows(connection, self._table, _COLUMNS, rows, _KEY, is_higher, "key")
        return {row.key for row in kept}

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
