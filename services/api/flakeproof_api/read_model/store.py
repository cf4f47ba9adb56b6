"""The read model's database, one transaction at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, Table, delete, insert, select, update

from flakeproof_shared.database import batches, open_database
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.settings import Settings

# PostgreSQL refuses a long entry in an index.
INDEXED_CHARS = 400
_LAST_SECOND = int(datetime(9998, 1, 1, tzinfo=UTC).timestamp())


class Store:
    """The tables, within one transaction."""

    def __init__(self, connection: Connection, tables: dict[str, Table]) -> None:
        self.execute, self.scalar = connection.execute, connection.scalar
        self.insert = partial(insert_rows, connection)
        self.repositories, self.runs = tables["repositories"], tables["runs"]
        self.jobs, self.rosters = tables["jobs"], tables["rosters"]
        self.failures, self.costs, self.tests = tables["failures"], tables["costs"], tables["tests"]
        self.notes, self.links = tables["notes"], tables["links"]
        self.actions, self.steps = tables["actions"], tables["steps"]

    def all(self, query: Select[*tuple[Any, ...]]) -> Sequence[Row[*tuple[Any, ...]]]:
        return self.execute(query).all()

    def among(
        self, query: Select[*tuple[Any, ...]], column: Column[Any], values: Iterable[Any]
    ) -> list[Row[*tuple[Any, ...]]]:
        return [row for some in batches(values) for row in self.all(query.where(column.in_(some)))]

    def drop(self, column: Column[Any], values: Iterable[Any]) -> None:
        for some in batches(values):
            self.execute(delete(column.table).where(column.in_(some)))

    def pairs(self, query: Select[Any, Any]) -> dict[Any, Any]:
        return {row[0]: row[1] for row in self.all(query)}

    def first(self, table: Table, **key: object) -> Row[*tuple[Any, ...]] | None:
        return self.execute(select(table).filter_by(**key)).first()

    def add(self, table: Table, **row: object) -> int:
        added: int = self.execute(insert(table).returning(table.c.id), row).scalar_one()
        return added

    def put(self, table: Table, key: dict[str, Any], **values: object) -> None:
        if not self.execute(update(table).filter_by(**key), values).rowcount:
            self.execute(insert(table), {**key, **values})


class ReadModel:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings, "api", Path(__file__).parent / "migrations")

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with self._database.reading() as connection:
            yield Store(connection, self._database.tables)

    @contextmanager
    def writing(self, repo: str) -> Iterator[Store]:
        with self._database.writing(repo) as connection:
            yield Store(connection, self._database.tables)


def seconds(at: datetime) -> int:
    return min(max(int(at.timestamp()), 0), _LAST_SECOND)
