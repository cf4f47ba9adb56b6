"""Sends the messages that a service stored together with the change that caused them."""

from collections.abc import Callable

from sqlalchemy import delete, select

from flakeproof_shared.database import Database

_AT_ONCE = 200


def send_outbox(database: Database, send: Callable[[str, bytes], None]) -> None:
    """What was queued under one key first goes out in that order, whichever replicas send.

    A crash midway, or another replica, sends some again as the same bytes, which JetStream drops.
    """
    outbox = database.tables["outbox"]
    while True:
        with database.reading() as connection:
            rows = connection.execute(select(outbox).order_by(outbox.c.id).limit(_AT_ONCE)).all()
        for row in rows:
            send(row.subject, row.body)
        if rows:
            # By id, not by range: a row with a lower id may have been committed since.
            with database.writing("the outbox") as connection:
                connection.execute(delete(outbox).where(outbox.c.id.in_(row.id for row in rows)))
        if len(rows) < _AT_ONCE:
            return
