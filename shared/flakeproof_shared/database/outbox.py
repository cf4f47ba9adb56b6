"""Sends the messages that a service stored together with the change that caused them."""

from collections.abc import Callable, Iterator

from sqlalchemy import delete, select

from flakeproof_shared.database import Database

_AT_ONCE = 200


def send_outbox(database: Database, send: Callable[[str, bytes], None]) -> None:
    for batch in outbox_batches(database):
        for subject, body in batch:
            send(subject, body)


def outbox_batches(database: Database) -> Iterator[list[tuple[str, bytes]]]:
    """Subjects and bodies, each key's in the order queued. Asking for more deletes them.

    A crash midway, or another replica, sends some again as the same bytes, which JetStream drops.
    """
    outbox = database.tables["outbox"]
    while True:
        with database.reading() as connection:
            rows = connection.execute(select(outbox).order_by(outbox.c.id).limit(_AT_ONCE)).all()
        if rows:
            yield [(row.subject, row.body) for row in rows]
            # By id, not by range: a row with a lower id may have been committed since.
            with database.writing("the outbox") as connection:
                connection.execute(delete(outbox).where(outbox.c.id.in_(row.id for row in rows)))
        if len(rows) < _AT_ONCE:
            return
