"""Sends the messages that a service stored together with the change that caused them."""

from collections.abc import Callable

from sqlalchemy import delete, select

from flakeproof_shared.database import Database

_AT_ONCE = 200


def send_outbox(database: Database, send_all: Callable[[list[tuple[str, bytes]]], object]) -> None:
    """Gives subjects and bodies, each key's in the order queued, and deletes those that were sent.

    A crash midway, or another replica, sends some again as the same bytes, which JetStream drops.
    """
    outbox = database.tables["outbox"]
    while True:
        with database.reading() as connection:
            rows = connection.execute(select(outbox).order_by(outbox.c.id).limit(_AT_ONCE)).all()
        if rows:
            send_all([(row.subject, row.body) for row in rows])
            # By id, not by range: a row with a lower id may have been committed since.
            with database.writing("the outbox") as connection:
                connection.execute(delete(outbox).where(outbox.c.id.in_(row.id for row in rows)))
        if len(rows) < _AT_ONCE:
            return
