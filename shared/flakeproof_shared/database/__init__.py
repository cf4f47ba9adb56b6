"""Each owner's own tables: a SQLite file in the data folder, or a schema in PostgreSQL."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, MetaData, Table, select
from sqlalchemy.exc import SQLAlchemyError

from flakeproof_shared import probes
from flakeproof_shared.database.schema import migrate
from flakeproof_shared.database.sqlite import Sqlite
from flakeproof_shared.errors import DatabaseAway
from flakeproof_shared.settings import Settings


class Backend(Protocol):
    place: str
    """Where the tables are, in words that hold no secret."""

    def writing(self, key: str) -> AbstractContextManager[Connection]: ...
    def reading(self) -> AbstractContextManager[Connection]: ...
    def prepare(self, connection: Connection) -> None:
        """Make room for the tables, if there is none yet."""

    def outage(self, error: SQLAlchemyError) -> str | None:
        """What is wrong, if it is the database's trouble and not the statement's."""


class Database:
    """Any use raises `DatabaseAway` if the database cannot serve. A later use may work again."""

    def __init__(self, backend: Backend, migrations: Path) -> None:
        self._backend = backend
        with self.writing("the schema") as connection:
            backend.prepare(connection)
            migrate(connection, migrations, backend.place)
            schema = MetaData(info={"dialect": connection.dialect.name})
            schema.reflect(connection)
        self.tables: dict[str, Table] = dict(schema.tables)
        """Read back from the database, so that migrations are the only statement of the schema."""
        probes.WATCHED.add(self)

    @contextmanager
    def writing(self, key: str) -> Iterator[Connection]:
        """A transaction that has the rows of `key`, normally a repository, to itself.

        It sees all that earlier holders of the key wrote, and the ids that it draws are higher
        than theirs. On PostgreSQL, other keys' transactions run meanwhile and commit in any order.
        Do not open one within another: on SQLite every key is the same lock.
        """
        with self._telling_outages(), self._backend.writing(key) as connection:
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, which waits for no writer and refuses to write."""
        with self._telling_outages(), self._backend.reading() as connection:
            yield connection

    def trouble(self) -> str | None:
        try:
            with self.reading() as connection:
                connection.execute(select(self.tables["alembic_version"]))
        except DatabaseAway as error:
            return str(error)
        return None

    @contextmanager
    def _telling_outages(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            if reason := self._backend.outage(error):
                raise DatabaseAway(f"{self._backend.place} is unavailable: {reason}") from None
            raise


def open_database(settings: Settings, name: str, migrations: Path) -> Database:
    """Brings it to the current schema, and refuses a newer one."""
    return Database(_backend(settings, name), migrations)


def _backend(settings: Settings, name: str) -> Backend:
    if not settings.database_url:
        return Sqlite(settings.data_dir, name)
    from flakeproof_shared.database.postgres import Postgres

    return Postgres(settings.secret("database_url"), name)


def batches(values: Iterable[str], size: int = 10_000) -> Iterator[list[str]]:
    """Few enough for one statement: SQLite takes 32,766 parameters."""
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, size)), [])
