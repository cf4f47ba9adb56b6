"""Gives plain column types the meaning that they have on SQLite, so one migration serves both."""

import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import CreateColumn

_WIDENED = {"INTEGER": "BIGINT", "SERIAL": "BIGSERIAL", "TEXT": 'TEXT COLLATE "C"'}


@compiles(CreateColumn, "postgresql")
def _column(create: CreateColumn, compiler: Any, **options: Any) -> str:
    """Integers have 64 bits, and text is ordered by code point whatever the server's locale."""
    written: str = compiler.visit_create_column(create, **options)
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
