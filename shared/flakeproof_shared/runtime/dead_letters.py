"""Messages that could not be handled, kept whole so that they can be sent again.

A letter's headers say where and why it failed, and quote nothing. Its body is a line of JSON
with the original subject and headers, then the original bytes.
"""

import asyncio
import json
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from urllib.parse import quote, unquote

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id
from flakeproof_shared.runtime.objects import Released
from flakeproof_shared.runtime.queues import DEAD
from flakeproof_shared.runtime.service import Delivery


@dataclass(frozen=True)
class DeadLetter:
    id: int
    service: str
    received: str
    correlation_id: str
    reason: str


async def bury(
    js: JetStreamContext, service: str, delivery: Delivery, sequence: int, reason: str
) -> None:
    # Headers that instruct JetStream, such as the id it drops duplicates by, must not be replayed.
    kept = {
        key: value
        for key, value in delivery.headers.items()
        if key != queues.OBJECT_HEADER and not key.lower().startswith("nats-")
    }
    headers = {
        api.Header.MSG_ID.value: f"{service} {sequence} {delivery.received.isoformat()}",
        CORRELATION_HEADER: correlation_id.get(),
        "received": delivery.received.isoformat(timespec="seconds"),
        "reason": quote(reason[:1000]),
    }
    with TemporaryFile() as letter:
        letter.write(json.dumps({"subject": delivery.subject, "headers": kept}).encode() + b"\n")
        delivery.body.seek(0)
        await asyncio.to_thread(shutil.copyfileobj, delivery.body, letter)
        await queues.send(js, f"{subjects.DEAD}.{service}", letter, headers)


async def letters(js: JetStreamContext) -> AsyncIterator[DeadLetter]:
    """Those held now, oldest first."""
    state = (await js.stream_info(DEAD.stream)).state
    for sequence in range(max(state.first_seq, 1), state.last_seq + 1):
        with suppress(NotFoundError):
            stored = await js.get_msg(DEAD.stream, sequence)
            headers: Mapping[str, str] = stored.headers or {}
            yield DeadLetter(
                id=sequence,
                service=str(stored.subject).rpartition(".")[2],
                received=headers.get("received", ""),
                correlation_id=headers.get(CORRELATION_HEADER, ""),
                reason=unquote(headers.get("reason", "")),
            )


async def replay(js: JetStreamContext, letter_id: int) -> None:
    """Send the message to its service again, and only then forget the letter."""
    stored = await _stored(js, letter_id)
    try:
        letter = await queues.open_body(js, DEAD, stored.data or b"", stored.headers or {})
    except Released:
        raise BadInput(f"dead letter {letter_id} has just been replayed") from None
    with letter, TemporaryFile() as body:
        original = json.loads(letter.readline())
        shutil.copyfileobj(letter, body)
        subject = original["subject"]
        if queues.PUBLIC.takes(subject):  # Only the gate publishes there.
            if stored.time and time.time() < stored.time.timestamp() + queues.DUPLICATE_SECONDS:
                raise BadInput(
                    f"dead letter {letter_id} would be dropped as a duplicate; "
                    f"replay it once it is {queues.DUPLICATE_SECONDS} seconds old"
                )
            subject = subjects.OUTBOUND + subject.removeprefix(subjects.PUBLIC)
        await queues.send(js, subject, body, original["headers"])
    await drop(js, letter_id)


async def drop(js: JetStreamContext, letter_id: int) -> None:
    stored = await _stored(js, letter_id)
    await js.delete_msg(DEAD.stream, letter_id)
    await queues.release(js, DEAD, stored.headers or {})


async def _stored(js: JetStreamContext, letter_id: int) -> api.RawStreamMsg:
    try:
        return await js.get_msg(DEAD.stream, letter_id)
    except NotFoundError:
        raise BadInput(f"there is no dead letter {letter_id}") from None
