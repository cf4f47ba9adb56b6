"""Gives plain column types the meaning that they have on SQLite, so one migration serves both."""

import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler

_WIDENED = {"INTEGER": "BIGINT", "SERIAL": "BIGSERIAL", "TEXT": 'TEXT COLLATE "C"'}


class Widening(PGDDLCompiler):
    """Integers have 64 bits, and text is ordered by code point whatever the server's locale."""

    def get_column_specification(self, column: Any, **options: Any) -> str:
        written: str = super().get_column_specification(column, **options)  # type: ignore[no-untyped-call]
        return re.sub(r"(?<= )(INTEGER|SERIAL|TEXT)\b", lambda plain: _WIDENED[plain[0]], written)


class _Escaping(Dumper):
    """PostgreSQL's text cannot hold NUL. This escape keeps both order and prefixes."""

    def dump(self, text: str) -> bytes:
        return text.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _Unescaping(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\1\1", "\0").replace("\1\2", "\1")


class _PlainNumber(Loader):
    """A sum of integers comes as `numeric`, which would be a Decimal."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


def adapt(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_dumper(str, _Escaping)
    for name in ("text", "varchar"):
        connection.adapters.register_loader(name, _Unescaping)
    connection.adapters.register_loader("numeric", _PlainNumber)
