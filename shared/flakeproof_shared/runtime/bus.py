"""NATS as a handler sees it from its worker thread."""

import asyncio
import io
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from itertools import chain, repeat
from typing import IO, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js import api

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.redaction import RedactionReply, RedactionRequest
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id, log

T = TypeVar("T")

_IN_FLIGHT, _BYTES_IN_FLIGHT = 64, 8 << 20
# The first wait is short, since a request is lost when the gate or a server dies.
_REDACTION_SECONDS = (4, 20)
_INSPECTION_SECONDS = 150
# A character can take six bytes as JSON, and its placeholder more.
_REDACTION_CHARS = queues.INLINE_BYTES // 8


class Bus:
    """Each call blocks until it has succeeded.

    While NATS or the gate is away, or the next stream is full, it waits and tries again: that is
    no fault of the message in hand. It raises `Stopped` if the service shuts down meanwhile.
    """

    def __init__(self, connection: Client, stop: threading.Event) -> None:
        self.connection = connection
        self.js = connection.jetstream()
        self.stop = stop
        self._loop = asyncio.get_running_loop()

    def publish(self, message: Message) -> None:
        self.send(message.subject, message.as_bytes())

    def send(self, subject: str, body: bytes) -> None:
        headers = headers_for(subject, body)
        self.call(lambda: queues.send(self.js, subject, io.BytesIO(body), headers))

    def send_all(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Subjects and bodies, with no round trip for each."""
        unsent: list[tuple[str, bytes, dict[str, str]]] = []
        size = 0
        for subject, body in messages:
            unsent.append((subject, body, headers_for(subject, body)))
            size += len(body)
            if len(unsent) == _IN_FLIGHT or size > _BYTES_IN_FLIGHT:
                self.call(partial(self._send_rest, unsent))
                size = 0
        if unsent:
            self.call(partial(self._send_rest, unsent))

    async def _send_rest(self, unsent: list[tuple[str, bytes, dict[str, str]]]) -> None:
        """Leaves in the list those that were not stored."""
        sends = (queues.send(self.js, to, io.BytesIO(body), tags) for to, body, tags in unsent)
        errors = await asyncio.gather(*sends, return_exceptions=True)
        unsent[:] = [message for message, error in zip(unsent, errors, strict=True) if error]
        for error in filter(None, errors):
            raise error

    def forward(self, subject: str, body: IO[bytes], headers: Mapping[str, str]) -> None:
        """Pass a file on without reading it into memory."""
        tagged = {**headers, CORRELATION_HEADER: correlation_id.get()}
        self.call(lambda: queues.send(self.js, subject, body, tagged))

    def redact(self, texts: Sequence[str]) -> list[str]:
        lookup = dict.fromkeys(texts, "")
        for batch in _batches(list(filter(None, lookup))):
            lookup.update(zip(batch, self._redact(batch), strict=True))
        return [lookup[text] for text in texts]

    def why_held(self, image: bytes) -> str | None:
        if len(image) > self.connection.max_payload:
            return "it is larger than a NATS message"
        answer = self.call(
            lambda: self.connection.request(subjects.INSPECT, image, timeout=_INSPECTION_SECONDS)
        )
        return RedactionReply.parse(answer.data).refusal

    def call(self, operation: Callable[[], Awaitable[T]]) -> T:
        return asyncio.run_coroutine_threadsafe(self.persist(operation), self._loop).result()

    async def persist(self, operation: Callable[[], Awaitable[T]]) -> T:
        delay = 0.05
        while True:
            try:
                return await operation()
            except nats.errors.MaxPayloadError:
                raise BadInput("a text is larger than a NATS message") from None
            except nats.errors.Error as error:
                if self.stop.is_set():
                    raise Stopped from None
                if delay >= 1:
                    log.warning("waiting for NATS, the gate or room in a stream: %s", error)
                await asyncio.sleep(delay)
                delay = min(delay * 2, 2)

    def _redact(self, texts: list[str]) -> list[str]:
        request = RedactionRequest(texts=texts).as_bytes()
        waits = chain(_REDACTION_SECONDS, repeat(_REDACTION_SECONDS[-1]))
        answer = self.call(lambda: self.connection.request(subjects.REDACT, request, next(waits)))
        reply = RedactionReply.parse(answer.data)
        if reply.refusal:
            raise BadInput(f"the gate could not scan the text: {reply.refusal}")
        return reply.texts


def headers_for(subject: str, body: bytes) -> dict[str, str]:
    """JetStream drops a second copy of the same message, as after a crash before the ack."""
    content = sha256(f"{subject} ".encode())
    content.update(body)
    return {api.Header.MSG_ID.value: content.hexdigest(), CORRELATION_HEADER: correlation_id.get()}


def _batches(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts):
        if size and size + len(text) > _REDACTION_CHARS:
            yield texts[start:end]
            start, size = end, 0
        size += len(text) + 1
    if texts:
        yield texts[start:]
