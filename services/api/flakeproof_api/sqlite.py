"""All of the API's SQL that only SQLite understands."""

import re

from sqlalchemy import ColumnElement, Connection, Engine, Table, column, create_engine, event, text

from flakeproof_shared.database import Database
from flakeproof_shared.errors import BadInput

_MOST_TERMS = 20

FULL_TEXT_INDEX = (
    """CREATE VIRTUAL TABLE failure_words
       USING fts5(name, message, content=failures, content_rowid=id, columnsize=0)""",
    """CREATE TRIGGER failure_added AFTER INSERT ON failures BEGIN
       INSERT INTO failure_words(rowid, name, message) VALUES (new.id, new.name, new.message);
       END""",
    """CREATE TRIGGER failure_removed AFTER DELETE ON failures BEGIN
       INSERT INTO failure_words(failure_words, rowid, name, message)
       VALUES ('delete', old.id, old.name, old.message);
       END""",
)


def reader_of(database: Database) -> Engine:
    """Its transactions see one snapshot, and wait for no writer."""
    options = {"timeout": 60, "isolation_level": None}
    engine = create_engine(
        database.engine.url, connect_args=options, hide_parameters=True, max_overflow=-1
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    return engine


def holds_words(failures: Table, words: str) -> ColumnElement[bool]:
    """Every word or "quoted phrase" is there, the last perhaps as the start of a longer word."""
    pieces = (re.findall(r"[^\W_]+", term) for term in re.findall(r'"[^"]*"|\S+', words))
    terms = [f'"{" ".join(piece)}"' for piece in pieces if piece]
    if not 0 < len(terms) <= _MOST_TERMS:
        raise BadInput(f"search for 1 to {_MOST_TERMS} words, of letters or digits")
    found = text("SELECT rowid FROM failure_words WHERE failure_words MATCH :words")
    # The sum keeps SQLite on the index by time, which spares it sorting every match.
    return (failures.c.id + 0).in_(
        found.bindparams(words=f"{' '.join(terms)}*").columns(column("rowid"))
    )
