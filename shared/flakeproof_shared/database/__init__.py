"""Each owner's own tables: a SQLite file in the data folder, or a schema in PostgreSQL."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection, MetaData, Table, Text, event, func, insert, select
from sqlalchemy.exc import SQLAlchemyError

from flakeproof_shared import probes
from flakeproof_shared.database.schema import RESTORES, migrate, refuse_newer
from flakeproof_shared.database.sqlite import Sqlite
from flakeproof_shared.errors import BadInput, DatabaseAway
from flakeproof_shared.settings import Settings

T = TypeVar("T")


class Backend(Protocol):
    place: str
    """Where the tables are, in words that hold no secret."""

    def writing(self, key: str) -> AbstractContextManager[Connection]: ...
    def reading(self) -> AbstractContextManager[Connection]: ...
    def alone(self, key: str, wait: bool) -> AbstractContextManager[bool]: ...
    def prepare(self, connection: Connection) -> None:
        """Make room for the tables, if there is none yet."""

    def outage(self, error: SQLAlchemyError) -> str | None:
        """What is wrong, if it is the database's trouble and not the statement's."""


class Database:
    """Any use raises `DatabaseAway` if the database cannot serve. A later use may work again."""

    def __init__(self, backend: Backend, migrations: Path) -> None:
        self._backend, self._migrations = backend, migrations
        with self.writing("the schema") as connection:
            backend.prepare(connection)
            migrate(connection, migrations, backend.place)
            schema = MetaData(info={"dialect": connection.dialect.name})
            event.listen(schema, "column_reflect", _without_collation)
            schema.reflect(connection)
            self.restored: float = connection.scalar(select(func.max(RESTORES.c.at))) or 0
            """When it was last restored from a backup, or 0."""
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

    @contextmanager
    def alone(self, key: str, wait: bool = True) -> Iterator[bool]:
        """A turn that spans transactions, and that one thread of all replicas has at a time.

        Without `wait` it gives False if another has the turn. A turn ends with its process or its
        connection, and from then on `writing` raises `DatabaseAway` within it. So write before
        any act that only the holder may do. Do not take one turn within another.
        """
        with self._telling_outages(), self._backend.alone(key, wait) as is_ours:
            yield is_ours

    def next_revision(self, last: int) -> int:
        """After a restore, revisions leap over those that were published and are forgotten."""
        return max(last + 1, self.least_revision)

    def note_restore(self, now: float) -> None:
        """For when no service runs. Each learns of it as it starts."""
        with self.writing("the schema") as connection:
            self.restored = max(now, self.restored + 1)
            connection.execute(insert(RESTORES), {"at": self.restored})

    @property
    def least_revision(self) -> int:
        """What was said under a lower one may have been overruled since, so say it again."""
        return int(self.restored * 1000)

    def trouble(self) -> str | None:
        try:
            with self.reading() as connection:
                refuse_newer(connection, self._migrations, self._backend.place)
        except (DatabaseAway, BadInput) as error:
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


def _without_collation(_: object, __: Table, column: dict[str, Any]) -> None:
    """SQLAlchemy would repeat it after each parameter, which BETWEEN does not allow."""
    if isinstance(column["type"], Text):
        column["type"] = Text()


def batches(values: Iterable[T], size: int = 10_000) -> Iterator[list[T]]:
    """Few enough for one statement: SQLite takes 32,766 parameters."""
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, size)), [])
