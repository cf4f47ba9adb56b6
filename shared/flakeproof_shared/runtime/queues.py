"""The streams, and moving a payload of any size through them.

Each service has its own stream and its own bucket for large payloads, so a full one holds back
only the stages before it. Everything here works on nats-server 2.9.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from nats.js import JetStreamContext, api
from nats.js.errors import APIError

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.feedback import FEEDBACK
from flakeproof_shared.runtime import headroom
from flakeproof_shared.runtime.objects import Bucket
from flakeproof_shared.runtime.stored import is_fragile

OBJECT_HEADER = "Flakeproof-Object"
ACK_WAIT_SECONDS = 15
# Half of NATS's default max_payload, which counts headers. Going over closes the connection.
INLINE_BYTES = 512 * 1024
DUPLICATE_SECONDS = 120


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
RESERVE = Queue("ingest_reserve", (subjects.RESERVE,))
"""Takes other repositories' uploads when a sender over NATS has filled the ingest's inbox."""
DEAD = Queue("dead", (subjects.DEAD,))
PUBLIC = Queue("public", (subjects.PUBLIC,))
CLAIMS = Queue("claims", (subjects.CLAIMS,))
WORK = (RESERVE, *INBOXES.values(), HEALER_NOTES)
"""In the order of the flow."""
FOLLOWED = ("dispatcher", "api")
"""The services that read the public subjects, each through a durable consumer of its name."""


def read_by(service: str) -> list[Queue]:
    inboxes = [queue for queue in WORK if queue.name.startswith(service)]
    return [*inboxes, PUBLIC] if service in FOLLOWED else inboxes


async def backlog(js: JetStreamContext, service: str) -> int:
    """The messages that a service has not yet acknowledged."""
    infos = [await js.consumer_info(queue.stream, service) for queue in read_by(service)]
    return sum((info.num_pending or 0) + (info.num_ack_pending or 0) for info in infos)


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
    headers = dict(headers)
    if is_fragile(js):
        headers.pop(api.Header.MSG_ID.value, None)
    is_inline = size + header_bytes <= INLINE_BYTES or queue is PUBLIC
    await headroom.claim(js, queue.stream, header_bytes + size * is_inline)
    if is_inline:
        await js.publish(subject, body.read(), stream=queue.stream, headers=headers)
        return
    headers[OBJECT_HEADER] = await _bucket(js, queue).put(body, size)
    try:
        stored = await js.publish(subject, b"", stream=queue.stream, headers=headers)
    except APIError:  # Refused for certain. After a time-out, the message may need its object.
        await release(js, queue, headers)
        raise
    if stored.duplicate:
        await release(js, queue, headers)


async def open_body(
    js: JetStreamContext, queue: Queue, data: bytes, headers: Mapping[str, str]
) -> IO[bytes]:
    """The payload as a seekable file, wherever it travelled. The caller closes it."""
    if OBJECT_HEADER not in headers:
        return io.BytesIO(data)
    return await _bucket(js, queue).get(headers[OBJECT_HEADER])


async def release(js: JetStreamContext, queue: Queue, headers: Mapping[str, str]) -> None:
    """Free the object, if any, of a message that will not be delivered again."""
    if OBJECT_HEADER in headers:
        await _bucket(js, queue).delete(headers[OBJECT_HEADER])


def _bucket(js: JetStreamContext, queue: Queue) -> Bucket:
    """Between services, a large payload is JSON that repeats itself. Uploads stay as they came."""
    return Bucket(js, queue.bucket, is_packed=queue not in (INBOXES["ingest"], RESERVE, DEAD))
