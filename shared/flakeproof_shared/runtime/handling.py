"""Calls a service with its messages, and waits out whatever is no fault of theirs."""

import asyncio
import errno
import io
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO, TypeVar

from flakeproof_shared import subjects
from flakeproof_shared.errors import Away, Stopped
from flakeproof_shared.identity import digest
from flakeproof_shared.runtime import metrics, queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id, log, log_each
from flakeproof_shared.runtime.service import Delivery

T = TypeVar("T")

BATCH_SECONDS = 0.25
TURN_SECONDS = 4 * BATCH_SECONDS
"""After so long a batch is cut short, so that other repositories get their turn."""
LONGEST_PAUSE: float = 5
_ID = re.compile(r"[0-9a-f]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Handler:
    service: str
    queue: queues.Queue
    bus: Bus
    turn: AbstractAsyncContextManager[object]
    one: Callable[[Delivery], None] | None
    many: Callable[[Sequence[Delivery]], int | None] | None

    def __post_init__(self) -> None:
        # Series that start at zero, so that a rate sees the first message.
        for outcome in metrics.OUTCOMES:
            metrics.MESSAGES.labels(self.service, outcome)
        metrics.HANDLING.labels(self.service)
        metrics.LATENCY.labels(self.service)

    async def opened(self, delivery: Delivery) -> Delivery:
        """With its object, if it has one, as its body."""
        if queues.OBJECT_HEADER not in delivery.headers or self.queue is queues.PUBLIC:
            return delivery

        def download() -> Awaitable[IO[bytes]]:
            return queues.open_body(self.bus.js, self.queue, b"", delivery.headers)

        return replace(delivery, body=await patiently(self.bus, lambda: self.bus.persist(download)))

    async def alone(self, delivery: Delivery) -> None:
        async def call() -> None:
            delivery.body.seek(0)
            async with self.turn:
                await asyncio.to_thread(self._call, [delivery])

        await patiently(self.bus, call)

    async def together(self, deliveries: Sequence[Delivery]) -> int:
        """Return how many of the first were handled. The rest have to be tried alone."""
        done, deadline = 0, 0.0

        def call() -> None:
            nonlocal done
            for some in [deliveries] if self.many else ([each] for each in deliveries):
                done += self._call(some)
                if time.monotonic() > deadline:
                    return

        # The error comes again, and is then known to be one message's.
        with suppress(Exception):
            async with self.turn:
                deadline = time.monotonic() + TURN_SECONDS
                await asyncio.to_thread(call)
        return done

    def _call(self, deliveries: Sequence[Delivery]) -> int:
        correlation_id.set(deliveries[0].correlation_id)
        if self.many:
            return self.many(deliveries) or len(deliveries)
        if self.one:
            self.one(*deliveries)
        return 1

    def count(self, outcome: str, deliveries: Sequence[Delivery], seconds: float) -> None:
        metrics.MESSAGES.labels(self.service, outcome).inc(len(deliveries))
        handling, latency = (m.labels(self.service) for m in (metrics.HANDLING, metrics.LATENCY))
        each_took, now = seconds / len(deliveries), time.time()
        for delivery in deliveries:
            handling.observe(each_took)
            if outcome in ("handled", "dead_lettered"):
                latency.observe(now - delivery.received.timestamp())
        log_each(f"{outcome} in {each_took:.3f} s", [each.correlation_id for each in deliveries])


async def patiently(bus: Bus, operation: Callable[[], Awaitable[T]]) -> T:
    """Try again for as long as a database, Docker or room on the disk is missing."""
    pause = 0.1
    while True:
        try:
            return await operation()
        except (Away, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            log.warning("waiting: %s", "the disk is full" if isinstance(error, OSError) else error)
        if bus.stop.is_set():
            raise Stopped
        await asyncio.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)


def delivery_of(
    subject: str, headers: Mapping[str, str] | None, data: bytes, received: datetime, waiting: int
) -> Delivery:
    headers = headers or {}
    if queues.RESERVE.takes(subject):
        subject = subjects.INCOMING + subject.removeprefix(subjects.RESERVE)
    # The sender's id, if it is plainly an id; other text would reach the logs unredacted.
    given = headers.get(CORRELATION_HEADER, "")
    mark = given if _ID.fullmatch(given) else digest(subject, received.isoformat())
    return Delivery(subject, headers, io.BytesIO(data), received, waiting, mark)
