"""Full-text search: FTS5 on SQLite, a GIN index on PostgreSQL.

A word is a run of letters and digits. Case and accents do not count.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, column, func, literal_column, select, table

# All ASCII but letters and digits, and Unicode's own punctuation. Left in, they would make
# PostgreSQL take a path or a host for one word.
_BETWEEN_WORDS = r"[\x01-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\u2000-\u2bff\u3000-\u3003]+"
_ACCENTS = r"[\u0300-\u036f]"
# PostgreSQL refuses a row whose words take over a megabyte.
_MOST_CHARACTERS = 50_000


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text))


@dataclass(frozen=True)
class WordIndex:
    """Of a table with an integer `id`, whose indexed columns are never updated."""

    table: str
    columns: tuple[str, ...]
    stemmed: bool = False

    def create(self) -> None:
        """Call it in a migration."""
        from alembic import op

        connection = op.get_bind()
        on_sqlite = connection.dialect.name == "sqlite"
        for statement in self._fts5() if on_sqlite else self._gin():
            connection.exec_driver_sql(statement)

    def holds(self, rows: Table, phrases: Sequence[Sequence[str]]) -> ColumnElement[bool]:
        """Every phrase of `words_in` is there, the last word perhaps as the start of one."""
        if _on_sqlite(rows):
            query = " ".join(f'"{" ".join(phrase)}"' for phrase in phrases) + "*"
            # The sum keeps SQLite on the index that orders the rows, and spares it a sort.
            return (rows.c.id + 0).in_(
                select(column("rowid")).select_from(self._fts).where(self._match(query))
            )
        query = " & ".join(" <-> ".join(phrase) for phrase in phrases) + ":*"
        return self._vector(rows).bool_op("@@")(self._query(query))

    def best_first(self, rows: Table, words: Sequence[str]) -> Select[*tuple[Any, ...]]:
        """The rows with any of these `words_in`. Of several columns, the first counts most."""
        if _on_sqlite(rows):
            query = " OR ".join(f'"{word}"' for word in words)
            found = select(rows).join(self._fts, self._fts.c.rowid == rows.c.id)
            rank = func.bm25(literal_column(self._fts.name), 3)
            return found.where(self._match(query)).order_by(rank, rows.c.id)
        vector, wanted = self._vector(rows), self._query(" | ".join(words))
        found = select(rows).where(vector.bool_op("@@")(wanted))
        return found.order_by(func.ts_rank(vector, wanted, 1).desc(), rows.c.id)

    @property
    def _name(self) -> str:
        return f"{self.table}_words"

    @property
    def _fts(self) -> Any:
        return table(self._name, column("rowid"))

    @property
    def _language(self) -> str:
        return "'english'" if self.stemmed else "'simple'"

    def _match(self, query: str) -> ColumnElement[bool]:
        return literal_column(self._name).bool_op("MATCH")(query)

    def _vector(self, rows: Table) -> ColumnElement[Any]:
        return getattr(func, f"{self._name}_of")(*rows.c[self.columns])  # type: ignore[no-any-return]

    def _query(self, query: str) -> ColumnElement[Any]:
        plain = re.sub(_ACCENTS, "", unicodedata.normalize("NFD", query))
        return func.to_tsquery(literal_column(self._language), plain)

    def _fts5(self) -> list[str]:
        tokenizer = "porter" if self.stemmed else "unicode61"
        name, listed = self._name, ", ".join(self.columns)
        new, old = (
            ", ".join(f"{row}.{each}" for each in ("id", *self.columns)) for row in ("new", "old")
        )
        return [
            f"""CREATE VIRTUAL TABLE {name} USING fts5({listed}, content={self.table},
                content_rowid=id, columnsize=0, tokenize={tokenizer})""",
            f"""CREATE TRIGGER {name}_added AFTER INSERT ON {self.table} BEGIN
                INSERT INTO {name}(rowid, {listed}) VALUES ({new}); END""",
            f"""CREATE TRIGGER {name}_removed AFTER DELETE ON {self.table} BEGIN
                INSERT INTO {name}({name}, rowid, {listed}) VALUES ('delete', {old}); END""",
        ]

    def _gin(self) -> list[str]:
        vectors = " || ".join(
            f"""setweight(to_tsvector({self._language}, regexp_replace(regexp_replace(
                normalize(left(${place}, {_MOST_CHARACTERS}), NFD), '{_ACCENTS}', '', 'g'),
                '{_BETWEEN_WORDS}', ' ', 'g')), '{"A" if place == 1 else "B"}')"""
            for place in range(1, len(self.columns) + 1)
        )
        return [
            f"""CREATE FUNCTION {self._name}_of({", ".join(["text"] * len(self.columns))})
                RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT {vectors} $$""",
            f"""CREATE INDEX {self._name} ON {self.table}
                USING gin ({self._name}_of({", ".join(self.columns)}))""",
        ]


def _on_sqlite(rows: Table) -> bool:
    return bool(rows.metadata.info["dialect"] == "sqlite")
