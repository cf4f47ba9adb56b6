"""Sends the messages that a service stored together with the change that caused them."""

from collections.abc import Callable

from sqlalchemy import delete, select

from flakeproof_shared.database import Database


def send_outbox(database: Database, send: Callable[[str, bytes], None]) -> None:
    """A crash midway sends some again, as the same bytes, which JetStream drops as duplicates."""
    outbox = database.tables["outbox"]
    with database.engine.begin() as connection:
        rows = connection.execute(select(outbox).order_by(outbox.c.id)).all()
    for row in rows:
        send(row.subject, row.body)
    if rows:
        with database.engine.begin() as connection:
            connection.execute(delete(outbox).where(outbox.c.id <= rows[-1].id))
