"""The streams, and moving a payload of any size through them.

Each service has its own stream and its own bucket for large payloads, so a full one holds back
only the stages before it. Everything here works on nats-server 2.9.
"""

import asyncio
import io
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, cast
from uuid import uuid4

import nats.errors
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, BadObjectMetaError, NotFoundError

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.feedback import FEEDBACK

OBJECT_HEADER = "Flakeproof-Object"
ACK_WAIT_SECONDS = 15
# Half of NATS's default max_payload, which counts headers. Going over closes the connection.
INLINE_BYTES = 512 * 1024
DUPLICATE_SECONDS = 120
# A stream's new leader may answer before it has caught up.
_SECOND_LOOKS = (0.5, 1.5)


class Released(Exception):
    """The message's object has been freed, so the message was handled before."""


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
    def bucket_stream(self) -> str:
        return f"OBJ_{self.bucket}"

    @cached_property
    def subjects(self) -> list[str]:
        return [f"{prefix}.>" for prefix in self.prefixes]

    def takes(self, subject: str) -> bool:
        return subject.startswith(self._beginnings)

    @cached_property
    def _beginnings(self) -> tuple[str, ...]:
        return tuple(f"{prefix}." for prefix in self.prefixes)


INBOXES = {
    queue.name: queue
    for queue in (
        Queue("ingest", (subjects.INCOMING,)),
        Queue("scorer", (subjects.RUNS, *FEEDBACK)),
        Queue("advisor", (subjects.KEPT, subjects.NAMES, subjects.QUESTIONS)),
        Queue(
            "classifier", (subjects.SCORED, subjects.LOGS, subjects.HINTS, subjects.DEPENDENCIES)
        ),
        Queue("healer", (subjects.REPAIRS, subjects.PROOFS)),
        Queue("pii_gate", (subjects.OUTBOUND,)),
        Queue("dispatcher", (subjects.REVIEWS, subjects.LISTINGS, subjects.DRAFTS)),
    )
}
REPAIRS = INBOXES["healer"]
HEALER_NOTES = Queue("healer_notes", (subjects.ORDERS, subjects.PULLS))
"""The healer's quick messages, which must not wait for a repair."""
DEAD = Queue("dead", (subjects.DEAD,))
PUBLIC = Queue("public", (subjects.PUBLIC,))
CLAIMS = Queue("claims", (subjects.CLAIMS,))
WORK = (*INBOXES.values(), HEALER_NOTES)
FOLLOWED = ("dispatcher", "api")
"""The services that read the public subjects, each through a durable consumer of its name."""


def read_by(service: str) -> list[Queue]:
    inboxes = [INBOXES[service]] if service in INBOXES else []
    if service == "healer":
        return [*inboxes, HEALER_NOTES]
    return [*inboxes, PUBLIC] if service in FOLLOWED else inboxes


async def backlog(js: JetStreamContext, service: str) -> int:
    """The messages that a service has not yet acknowledged."""
    infos = [await js.consumer_info(queue.stream, service) for queue in read_by(service)]
    return sum((info.num_pending or 0) + (info.num_ack_pending or 0) for info in infos)


async def next_stored(
    js: JetStreamContext, stream: str, start: int, subject: str = ">"
) -> api.RawStreamMsg | None:
    """The first message on the subject whose sequence is at least `start`."""
    try:
        return await js.get_msg(stream, max(start, 1), subject, next=True)
    except NotFoundError:
        return None


async def send(
    js: JetStreamContext, subject: str, body: IO[bytes], headers: Mapping[str, str]
) -> None:
    """Return once the message is stored. A large body travels through the queue's bucket."""
    queue = next(each for each in (*WORK, DEAD, PUBLIC) if each.takes(subject))
    header_bytes = len(str(dict(headers)).encode(errors="replace"))
    if header_bytes > INLINE_BYTES:
        raise BadInput(f"the headers are larger than the limit of {INLINE_BYTES} bytes")
    size = body.seek(0, io.SEEK_END)
    body.seek(0)
    if size + header_bytes <= INLINE_BYTES or queue is PUBLIC:
        await js.publish(subject, body.read(), stream=queue.stream, headers=dict(headers))
        return
    bucket = await js.object_store(queue.bucket)
    limits = (await js.stream_info(queue.bucket_stream)).config
    if size * 1.01 > (limits.max_bytes or 0) > 0:
        raise BadInput("the body is larger than the setting `stream_megabytes` allows")
    reference = {**headers, OBJECT_HEADER: uuid4().hex}
    await bucket.put(reference[OBJECT_HEADER], cast(io.BufferedIOBase, body))
    try:
        stored = await js.publish(subject, b"", stream=queue.stream, headers=reference)
    except APIError:  # Refused for certain. After a time-out, the message may need its object.
        await release(js, queue, reference)
        raise
    if stored.duplicate:
        await release(js, queue, reference)


async def open_body(
    js: JetStreamContext, queue: Queue, data: bytes, headers: Mapping[str, str]
) -> IO[bytes]:
    """The payload as a seekable file, wherever it travelled. The caller closes it."""
    if OBJECT_HEADER not in headers or queue is PUBLIC:
        return io.BytesIO(data)
    for pause in (0, *_SECOND_LOOKS):
        await asyncio.sleep(pause)
        if file := await _download(js, queue, headers[OBJECT_HEADER]):
            return file
    raise BadInput(f"{OBJECT_HEADER} names no object in the bucket {queue.bucket}")


async def _download(js: JetStreamContext, queue: Queue, name: str) -> IO[bytes] | None:
    """Chunk by chunk: the client's `get` needs a consumer, and can wait for ever on it."""
    bucket = await js.object_store(queue.bucket)
    try:
        about = await bucket.get_info(name, show_deleted=True)
    except (NotFoundError, BadObjectMetaError):
        return None
    if about.deleted:
        raise Released
    chunks, start = f"$O.{queue.bucket}.C.{about.nuid}", 1
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(TemporaryFile())
        while file.tell() < (about.size or 0):
            if not (chunk := await next_stored(js, queue.bucket_stream, start, chunks)):
                return None
            file.write(chunk.data or b"")
            start = (chunk.seq or 0) + 1
        file.seek(0)
        unless_whole.pop_all()
    return file


async def release(js: JetStreamContext, queue: Queue, headers: Mapping[str, str]) -> None:
    """Free the object, if any, of a message that will not be delivered again.

    One that cannot be freed now is left to `trimming`.
    """
    if OBJECT_HEADER in headers:
        with suppress(nats.errors.Error):
            await (await js.object_store(queue.bucket)).delete(headers[OBJECT_HEADER])
