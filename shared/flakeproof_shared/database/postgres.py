"""A schema in PostgreSQL, for replicas on many machines."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, create_engine, exc, text

from flakeproof_shared.database.postgres_types import Widening, adapt
from flakeproof_shared.errors import BadInput, DatabaseAway

# Without these, a server that vanishes holds its clients for hours. The address may set others.
_CLIENT = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# Likewise the locks of a replica that vanishes. JIT costs more than these statements do.
_SESSION = """
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET jit = off; SET search_path = {schema}
"""
_LOCK = text("SELECT current_setting('transaction_read_only') FROM pg_advisory_xact_lock(:lock)")
_WAIT_FOR_TURN = text("SELECT true FROM pg_advisory_lock(:lock)")
_TRY_FOR_TURN = text("SELECT pg_try_advisory_lock(:lock)")
_ROOM = text("""
    SELECT current_setting('server_encoding'), has_database_privilege(current_database(), 'CREATE'),
        has_schema_privilege(to_regnamespace(:schema)::oid, 'USAGE')
""")
# By SQLSTATE or its class.
_OUTAGES = {
    "08": "the connection was lost",
    "25P03": "it ended an idle transaction",
    "40": "it rolled a transaction back",
    "53": "it is out of disk, memory or connections",
    "55P03": "a lock was not to be had",
    "57": "it ended the connection or the statement",
    "58": "it reports a system error",
}
# A failure to connect has no code, and libpq's own words quote the address.
_REFUSALS = {
    "password": "it refuses the password",
    "pg_hba": "its pg_hba.conf does not let this client in",
    "does not exist": "the database, the user or a certificate does not exist",
    "certificate": "a certificate is not accepted",
    "does not support SSL": "it offers no TLS, which sslmode asks for",
    "too many": "it is out of connections",
    "slots": "it is out of connections",
    "": "no connection to it",
}


class Postgres:
    def __init__(self, url: str, name: str) -> None:
        self._schema = f"flakeproof_{name}"
        self.place = f"PostgreSQL (schema {self._schema})"
        try:
            given = conninfo_to_dict(url)
            float(given.get("connect_timeout") or 0)  # psycopg would quote it later.
        except (psycopg.Error, ValueError):
            given = {}
        if not given:
            raise BadInput("FLAKEPROOF_DATABASE_URL is not like postgresql://USER:PASSWORD@HOST/DB")
        options: dict[str, Any] = {"application_name": self._schema, **_CLIENT, **given}
        self._address = make_conninfo(**options | {"client_encoding": "UTF8"})
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
            pool_pre_ping=True,
            pool_size=3,
            max_overflow=7,
        )
        self._engine.dialect.ddl_compiler = Widening
        self._turn = threading.local()
        self._reader = self._engine.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )

    @contextmanager
    def writing(self, key: str) -> Iterator[Connection]:
        held: Connection | None = getattr(self._turn, "connection", None)
        if held and held.invalidated:  # SQLAlchemy would connect anew, without the lock.
            raise DatabaseAway(f"{self.place} is unavailable: {_OUTAGES['08']}")
        with (
            nullcontext(held) if held else self._engine.connect() as connection,
            connection.begin(),
        ):
            if connection.scalar(_LOCK, {"lock": self._number_of(key)}) == "on":
                connection.invalidate()  # After a failover, a new connection may find the primary.
                raise DatabaseAway(f"{self.place} is unavailable: it is read-only")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._reader.begin() as connection:
            yield connection

    @contextmanager
    def alone(self, key: str, wait: bool) -> Iterator[bool]:
        lock = {"lock": self._number_of(f"the turn of {key}")}
        with self._engine.connect() as connection:
            with connection.begin():
                is_ours = connection.scalar(_WAIT_FOR_TURN if wait else _TRY_FOR_TURN, lock)
            self._turn.connection = connection if is_ours else None
            try:
                yield bool(is_ours)
            finally:
                self._turn.connection = None
                _end_turn(connection)

    def prepare(self, connection: Connection) -> None:
        encoding, may_make, may_use = connection.execute(_ROOM, {"schema": self._schema}).one()
        if encoding != "UTF8":
            raise BadInput("the database of FLAKEPROOF_DATABASE_URL must have the encoding UTF8")
        if may_use is None and may_make:
            connection.exec_driver_sql(f"CREATE SCHEMA {self._schema}")
        elif not may_use:
            raise BadInput(
                f"the user of FLAKEPROOF_DATABASE_URL may not make or use {self._schema}"
            )

    def outage(self, error: exc.SQLAlchemyError) -> str | None:
        if isinstance(error, exc.TimeoutError):
            return "all connections to it are busy"
        cause = getattr(error, "orig", None)
        if code := getattr(cause, "sqlstate", None):
            return _OUTAGES.get(code) or _OUTAGES.get(code[:2])
        if isinstance(cause, psycopg.OperationalError):
            return next(reason for words, reason in _REFUSALS.items() if words in str(cause))
        return None

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self._address)
        adapt(connection)
        connection.execute(_SESSION.format(schema=self._schema).encode())
        connection.commit()
        return connection

    def _number_of(self, key: str) -> int:
        return int.from_bytes(sha256(f"{self._schema} {key}".encode()).digest()[:8], signed=True)


def _end_turn(connection: Connection) -> None:
    try:
        if not connection.invalidated:
            with connection.begin():
                connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
    except exc.SQLAlchemyError:
        connection.invalidate()
