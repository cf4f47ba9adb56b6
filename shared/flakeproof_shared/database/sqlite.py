"""A file in the data folder, for the processes of one machine."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import SQLAlchemyError

from flakeproof_shared.identity import digest
from flakeproof_shared.private_files import private_folder

_OUTAGES = {
    sqlite3.SQLITE_BUSY: "another process keeps it locked",
    sqlite3.SQLITE_FULL: "its disk is full",
    sqlite3.SQLITE_IOERR: "its disk reports an error",
}


class Sqlite:
    def __init__(self, data_dir: Path, name: str) -> None:
        self._path = private_folder(data_dir) / f"{name}.db"
        self.place = f"the database {self._path.name}"
        self._path.touch(mode=0o600)
        self._writer, self._reader = self._engine(query_only=False), self._engine(query_only=True)

    @contextmanager
    def writing(self, key: str) -> Iterator[Connection]:
        with self._writer.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._reader.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def alone(self, key: str, wait: bool) -> Iterator[bool]:
        path = self._path.with_suffix(f".{digest(key)}.lock")
        while True:
            with os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "w") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                except BlockingIOError:
                    break
                if os.fstat(file.fileno()).st_nlink:  # Otherwise its last holder has removed it.
                    try:
                        yield True
                    finally:
                        path.unlink(missing_ok=True)
                    return
        yield False

    def prepare(self, connection: Connection) -> None:
        pass

    def outage(self, error: SQLAlchemyError) -> str | None:
        return _OUTAGES.get(getattr(getattr(error, "orig", None), "sqlite_errorcode", 0) & 0xFF)

    def _engine(self, query_only: bool) -> Engine:
        engine = create_engine(
            URL.create("sqlite", database=str(self._path)),
            connect_args={"timeout": 60, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
        )

        @event.listens_for(engine, "connect")
        def use_write_ahead_log(connection: sqlite3.Connection, _: object) -> None:
            # When two processes switch a new file at once, SQLite fails one without waiting.
            with self._path.with_suffix(".lock").open("w") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                connection.execute("PRAGMA journal_mode=WAL")
            # One large transaction would otherwise leave a log of its size for good. The usual
            # log is 4 MB, and costs more to grow again than to overwrite.
            connection.execute(f"PRAGMA journal_size_limit={8 << 20}")
            if not query_only:
                # With the defaults, a statement of many rows spills its pages to files.
                connection.execute("PRAGMA cache_size=-16384")
                connection.execute("PRAGMA temp_store=MEMORY")
            connection.execute(f"PRAGMA query_only={query_only}")

        return engine
