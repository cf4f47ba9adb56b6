"""Writes many rows in one statement.

SQLAlchemy spends more on each row than the database does, and SQLite flushes a full-text index
after every statement.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

from sqlalchemy import Connection, Row, Table

_ROWS_A_STATEMENT = 250


def insert_rows(
    connection: Connection,
    table: Table,
    columns: str,
    rows: Iterable[Sequence[object]],
    key: str = "",
    only_if: str = "",
    returning: str = "",
) -> list[Row[Any]]:
    """`columns` and `key` are names between spaces, and `rows` holds only what a driver can bind.

    With a unique `key`, which no two of the rows may share, a row replaces the one that is there,
    `only_if` that SQL holds. In it, the new row is called `excluded`.
    """
    names = [f'"{name}"' for name in columns.split()]
    marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(names))
    tail = ""
    if unique := [f'"{name}"' for name in key.split()]:
        changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in unique)
        tail = f" ON CONFLICT ({', '.join(unique)}) DO UPDATE SET {changes}"
        tail += f" WHERE {only_if}" * bool(only_if)
    tail += f" RETURNING {returning}" * bool(returning)
    returned: list[Row[Any]] = []
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_A_STATEMENT)):
        values = ", ".join([f"({marks})"] * len(some))
        result = connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {values}{tail}",
            tuple(chain.from_iterable(some)),
        )
        returned += result if returning else ()
    return returned
