"""The streams, and moving a payload of any size through them.

Each service has its own stream and its own bucket for large payloads, so a full one holds back
only the stages before it. Everything here works on nats-server 2.9.
"""

import asyncio
import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, cast
from uuid import uuid4

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.feedback import FEEDBACK
from flakeproof_shared.settings import Settings

OBJECT_HEADER = "Flakeproof-Object"
ACK_WAIT_SECONDS = 15
# Half of NATS's default max_payload, which counts headers. Going over closes the connection.
INLINE_BYTES = 512 * 1024
_OBJECT_SECONDS = 300


@dataclass(frozen=True)
class Queue:
    name: str
    prefixes: tuple[str, ...]

    @property
    def stream(self) -> str:
        return f"FLAKEPROOF_{self.name.upper()}"

    @property
    def bucket(self) -> str:
        return f"flakeproof_{self.name}"

    @property
    def subjects(self) -> list[str]:
        return [f"{prefix}.>" for prefix in self.prefixes]

    def takes(self, subject: str) -> bool:
        return subject.startswith(tuple(f"{prefix}." for prefix in self.prefixes))


INBOXES = {
    queue.name: queue
    for queue in (
        Queue("ingest", (subjects.INCOMING,)),
        Queue("scorer", (subjects.RUNS, *FEEDBACK)),
        Queue("advisor", (subjects.KEPT, subjects.NAMES, subjects.QUESTIONS)),
        Queue(
            "classifier", (subjects.SCORED, subjects.LOGS, subjects.HINTS, subjects.DEPENDENCIES)
        ),
        Queue("healer", (subjects.REPAIRS, subjects.ORDERS, subjects.PROOFS, subjects.PULLS)),
        Queue("pii_gate", (subjects.OUTBOUND,)),
        Queue("dispatcher", (subjects.REVIEWS, subjects.LISTINGS, subjects.DRAFTS)),
    )
}
DEAD = Queue("dead", (subjects.DEAD,))
PUBLIC = Queue("public", (subjects.PUBLIC,))
FOLLOWED = {"dispatcher": f"{subjects.PUBLIC}.>", "api": f"{subjects.PUBLIC}.>"}
"""The public subjects that a service reads, through a durable consumer of its name."""


async def provision(js: JetStreamContext, settings: Settings) -> None:
    """Create what is missing and bring limits up to date. Safe to run from many processes."""
    seconds, size = settings.retention_days * 86_400, settings.stream_megabytes << 20
    for queue in (*INBOXES.values(), DEAD, PUBLIC):
        is_inbox = queue.name in INBOXES
        stream = api.StreamConfig(
            name=queue.stream,
            subjects=queue.subjects,
            retention=api.RetentionPolicy.WORK_QUEUE if is_inbox else api.RetentionPolicy.LIMITS,
            # A full inbox refuses new work, and never drops what it has accepted.
            discard=api.DiscardPolicy.NEW if is_inbox else api.DiscardPolicy.OLD,
            max_age=seconds,
            max_bytes=size,
            duplicate_window=120,
        )
        try:
            await js.update_stream(stream)
        except NotFoundError:
            await js.add_stream(stream)
        if queue is not PUBLIC:
            await _provision_bucket(js, queue, seconds, size)
    for name in {*INBOXES, *FOLLOWED}:
        for queue in read_by(name):
            consumer = api.ConsumerConfig(
                durable_name=name,
                filter_subject=FOLLOWED[name] if queue is PUBLIC else None,
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT_SECONDS,
                max_ack_pending=10_000,
            )
            await js.add_consumer(queue.stream, consumer)


def read_by(service: str) -> list[Queue]:
    inbox = [INBOXES[service]] if service in INBOXES else []
    return [*inbox, PUBLIC] if service in FOLLOWED else inbox


async def backlog(js: JetStreamContext, service: str) -> int:
    """The messages that a service has not yet acknowledged."""
    infos = [await js.consumer_info(queue.stream, service) for queue in read_by(service)]
    return sum((info.num_pending or 0) + (info.num_ack_pending or 0) for info in infos)


async def _provision_bucket(js: JetStreamContext, queue: Queue, seconds: float, size: int) -> None:
    try:
        config = (await js.stream_info(f"OBJ_{queue.bucket}")).config
    except NotFoundError:
        await js.create_object_store(queue.bucket, ttl=seconds, max_bytes=size)
        return
    if (config.max_age, config.max_bytes) != (seconds, size):
        await js.update_stream(config.evolve(max_age=seconds, max_bytes=size))


async def send(
    js: JetStreamContext, subject: str, body: IO[bytes], headers: Mapping[str, str]
) -> None:
    """Return once the message is stored. A large body travels through the queue's bucket."""
    queue = next(each for each in (*INBOXES.values(), DEAD) if each.takes(subject))
    header_bytes = len(str(dict(headers)).encode(errors="replace"))
    if header_bytes > INLINE_BYTES:
        raise BadInput(f"the headers are larger than the limit of {INLINE_BYTES} bytes")
    size = body.seek(0, io.SEEK_END)
    body.seek(0)
    if size + header_bytes <= INLINE_BYTES:
        await js.publish(subject, body.read(), stream=queue.stream, headers=dict(headers))
        return
    reference = {**headers, OBJECT_HEADER: uuid4().hex}
    bucket = await js.object_store(queue.bucket)
    await bucket.put(reference[OBJECT_HEADER], cast(io.BufferedIOBase, body))
    stored = await js.publish(subject, b"", stream=queue.stream, headers=reference)
    if stored.duplicate:
        await release(js, queue, reference)


async def open_body(
    js: JetStreamContext, queue: Queue, data: bytes, headers: Mapping[str, str]
) -> IO[bytes]:
    """The payload as a seekable file, wherever it travelled. The caller closes it."""
    if OBJECT_HEADER not in headers:
        return io.BytesIO(data)
    bucket = await js.object_store(queue.bucket)
    file = TemporaryFile()  # noqa: SIM115
    try:
        # The client waits for ever when an object's chunks have expired before its name.
        async with asyncio.timeout(_OBJECT_SECONDS):
            await bucket.get(headers[OBJECT_HEADER], writeinto=cast(io.BufferedIOBase, file))
    except NotFoundError:
        file.close()
        raise BadInput(f"{OBJECT_HEADER} names no object in the bucket {queue.bucket}") from None
    file.seek(0)
    return file


async def release(js: JetStreamContext, queue: Queue, headers: Mapping[str, str]) -> None:
    """Free the object, if any, of a message that will not be delivered again."""
    if OBJECT_HEADER in headers:
        with suppress(NotFoundError):
            await (await js.object_store(queue.bucket)).delete(headers[OBJECT_HEADER])
