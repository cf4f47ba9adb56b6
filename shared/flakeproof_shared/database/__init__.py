"""Each service's own database, brought to the current schema as it is opened."""

import fcntl
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, MetaData, Table, create_engine, event

from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import private_folder


@dataclass(frozen=True)
class Database:
    engine: Engine
    """A transaction takes the write lock as it begins, so processes on one file take turns."""
    tables: dict[str, Table]
    """Read back from the database, so that the migrations are the only statement of the schema."""


def open_database(data_dir: Path, name: str, migrations: Path) -> Database:
    path = private_folder(data_dir) / f"{name}.db"
    path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def use_write_ahead_log(connection: Any, _: object) -> None:
        # When two processes switch a new file at once, SQLite fails one without waiting.
        with path.with_suffix(".lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            connection.execute("PRAGMA journal_mode=WAL")

    @event.listens_for(engine, "begin")
    def lock(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    config = Config()
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", "flakeproof_shared:database")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    schema = MetaData()
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise BadInput(f"{path} was written by a newer flakeproof; upgrade this one") from None
        schema.reflect(connection)
    return Database(engine, dict(schema.tables))


def batches(values: Iterable[str], size: int = 10_000) -> Iterator[list[str]]:
    """Few enough for one statement: SQLite takes 32,766 parameters."""
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, size)), [])
