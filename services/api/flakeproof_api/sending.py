"""Hands a request's body or a message to NATS."""

import io
from typing import IO
from uuid import uuid4

import nats.errors
from fastapi import HTTPException
from nats.js import JetStreamContext
from nats.js.errors import APIError

from flakeproof_api.room import Room
from flakeproof_shared.messages.base import Message, Record
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.bus import headers_for
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id, log


class Accepted(Record):
    correlation_id: str
    """Marks it in every service's log, and among the dead letters."""


async def store(
    js: JetStreamContext,
    subject: str,
    body: IO[bytes],
    headers: dict[str, str],
    room: Room | None = None,
) -> Accepted:
    """202 means stored: from here on, it is not lost."""
    correlation_id.set(str(uuid4()))
    tagged = {**headers, CORRELATION_HEADER: correlation_id.get()}

    async def put() -> None:
        place = await room.subject_for(subject, body.seek(0, io.SEEK_END)) if room else subject
        if not place:
            raise not_stored("this repository has filled its share of the queue")
        await queues.send(js, place, body, tagged)

    try:
        try:
            await put()
        except APIError:
            if not room:
                raise
            room.forget()
            await put()
    except nats.errors.Error as error:
        log.warning("not stored: %s", error)
        raise not_stored("NATS is away, or the queue is full") from None
    log.info("stored")
    return Accepted(correlation_id=correlation_id.get())


def not_stored(why: str) -> HTTPException:
    return HTTPException(503, f"it was not stored: {why}", {"Retry-After": "5"})


async def send(js: JetStreamContext, message: Message) -> Accepted:
    """The same message twice within two minutes, as from a double click, is sent once."""
    body = message.as_bytes()
    return await store(js, message.subject, io.BytesIO(body), headers_for(message.subject, body))
