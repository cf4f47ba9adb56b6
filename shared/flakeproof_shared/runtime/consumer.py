"""Takes each message to its end: handled, retried later, handed back or dead-lettered."""

import asyncio
import io
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import nats.errors
from nats.aio.msg import Msg

from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.identity import digest
from flakeproof_shared.runtime import dead_letters, metrics, queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id, locate, log
from flakeproof_shared.runtime.service import Delivery

RETRY_DELAYS: tuple[float, ...] = (1, 5, 20, 60)
GRACE_SECONDS = 8
SWEEP_SECONDS: float = 5
_HEARTBEAT_SECONDS = 1
# A message that keeps coming back unanswered is killing the process that takes it.
MAX_DELIVERIES = 10


@dataclass(frozen=True)
class Consumer:
    service: str
    queue: queues.Queue
    handle: Callable[[Delivery], None]
    bus: Bus
    turn: asyncio.Lock
    """Held while any of the service's handlers, or its sweep, runs."""

    def __post_init__(self) -> None:
        # Series that start at zero, so that a rate sees the first message.
        for outcome in metrics.OUTCOMES:
            metrics.MESSAGES.labels(self.service, outcome)
        metrics.HANDLING.labels(self.service)
        metrics.LATENCY.labels(self.service)

    async def consume(self, message: Msg) -> None:
        correlation_id.set(_correlation_id(message))
        started = time.monotonic()
        try:
            outcome = await self._with_heartbeats(message)
        except Stopped:
            outcome = "handed_back"
            with suppress(nats.errors.Error):
                await message.nak()
        except Exception:
            # Left unanswered, the message comes again by itself.
            log.exception("could not settle a message")
            outcome = "retried"
        seconds = time.monotonic() - started
        metrics.MESSAGES.labels(self.service, outcome).inc()
        metrics.HANDLING.labels(self.service).observe(seconds)
        log.info("%s in %.3f s", outcome, seconds)

    async def _with_heartbeats(self, message: Msg) -> str:
        job = asyncio.create_task(self._settle(message))
        grace: float = GRACE_SECONDS
        while not (await asyncio.wait([job], timeout=_HEARTBEAT_SECONDS))[0]:
            if self.bus.stop.is_set() and (grace := grace - _HEARTBEAT_SECONDS) <= 0:
                job.cancel()
                raise Stopped
            with suppress(nats.errors.Error):
                await message.in_progress()
        return job.result()

    async def _settle(self, message: Msg) -> str:
        js, headers = self.bus.js, message.headers or {}
        about = message.metadata
        tries = about.num_delivered
        delivery = Delivery(
            message.subject, headers, io.BytesIO(), about.timestamp, about.num_pending
        )
        reason = None
        try:
            body = await self.bus.persist(
                lambda: queues.open_body(js, self.queue, message.data, headers)
            )
            delivery = replace(delivery, body=body)
            if tries > MAX_DELIVERIES:
                raise BadInput(f"delivered {MAX_DELIVERIES} times and never finished")
            async with self.turn:
                await asyncio.to_thread(self.handle, delivery)
        except Stopped:
            raise
        except BadInput as error:
            reason = str(error)
        except Exception as error:
            log.exception("try %d failed", tries)
            if tries <= len(RETRY_DELAYS):
                await message.nak(delay=RETRY_DELAYS[tries - 1])
                return "retried"
            reason = f"failed {tries} times, last with {locate(error)}"
        if reason is not None:
            log.error("dead letter: %s", reason)
            await dead_letters.bury(js, self.service, delivery, reason)
        delivery.body.close()
        await message.ack_sync(timeout=5)
        await queues.release(js, self.queue, headers)
        metrics.LATENCY.labels(self.service).observe(time.time() - delivery.received.timestamp())
        return "handled" if reason is None else "dead_lettered"


async def keep_sweeping(sweep: Callable[[], None], turn: asyncio.Lock) -> None:
    while True:
        try:
            async with turn:
                await asyncio.to_thread(sweep)
        except Exception:
            log.exception("a sweep failed")
        await asyncio.sleep(SWEEP_SECONDS)


def _correlation_id(message: Msg) -> str:
    """The sender's, if it is plainly an id; other text would reach the logs unredacted."""
    given = (message.headers or {}).get(CORRELATION_HEADER, "")
    if re.fullmatch(r"[0-9a-f]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", given):
        return given
    return digest(message.metadata.stream, str(message.metadata.sequence.stream), message.subject)
