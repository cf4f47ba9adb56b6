"""Takes each message to its end: handled, retried later, handed back or dead-lettered."""

import asyncio
import json
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

import nats.errors
from nats.aio.msg import Msg

from flakeproof_shared.errors import BadInput, Stopped, Taken
from flakeproof_shared.runtime import dead_letters, queues
from flakeproof_shared.runtime.handling import BATCH_SECONDS, Handler, delivery_of
from flakeproof_shared.runtime.logs import correlation_id, locate, log
from flakeproof_shared.runtime.objects import Damaged, Released
from flakeproof_shared.runtime.service import Delivery

RETRY_DELAYS: tuple[float, ...] = (1, 5, 20, 60)
GRACE_SECONDS = 8
TAKEN_SECONDS: float = 10
# A message that keeps coming back unanswered may be killing the process that takes it, or may
# only have been in hand each time. So it is never given up, but tried ever more rarely.
SUSPECT_DELIVERIES = 10
FIRST_REST: float = 2
_LONGEST_REST = 3600
_BATCH_MESSAGES, _BATCH_BYTES = 64, 8 << 20
_BUSY_A_SECOND = 20
_FAILURES_REMEMBERED = 20_000


class Consumer:
    def __init__(self, handler: Handler, linger: float) -> None:
        self.handler, self._bus, self._linger = handler, handler.bus, linger
        self.latest: Delivery | None = None
        self.idle_since: float | None = 0
        """None while it has messages in hand."""
        self._in_hand: list[Msg] = []
        self.batch_size = 1
        self._lately: deque[float] = deque([-math.inf], maxlen=_BUSY_A_SECOND)
        """When the last few messages were taken."""
        self._failures: dict[int, int] = {}
        """By sequence. NATS's count of deliveries would include crashes and outages."""

    async def consume(self, first: Msg) -> None:
        self._in_hand, self.idle_since = [first], None
        try:
            self.latest = _delivery(first)
            if _is_plain(first):
                await self._fill_batch(self.latest.waiting)
            began, taken = time.monotonic(), len(self._in_hand)
            self._lately.extend([began] * taken)
            await self._settle_together()
            while self._in_hand:
                await self._settle_alone(self._in_hand[0])
                del self._in_hand[:1]
            if self.handler.queue is not queues.REPAIRS:
                self._resize(taken / (time.monotonic() - began + 1e-6))
        except Stopped:
            await self._hand_back()
        except Exception:
            # Left unanswered, the messages come again by themselves.
            log.exception("could not settle a message")
        finally:
            self._in_hand, self.idle_since = [], time.monotonic()

    async def send_heartbeats(self) -> None:
        """They keep the messages in hand from going to a replica."""
        while True:
            await asyncio.sleep(queues.ACK_WAIT_SECONDS / 5)
            with suppress(nats.errors.Error):
                for message in list(self._in_hand):
                    await message.in_progress()

    async def finish(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while self._in_hand and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await self._hand_back()

    async def _hand_back(self) -> None:
        unfinished, self._in_hand = self._in_hand, []
        for message in unfinished:
            self.handler.count("handed_back", [_delivery(message)], 0)
            with suppress(nats.errors.Error):
                await message.nak()

    def _resize(self, a_second: float) -> None:
        # A few may take longer, or a slow commit would keep every batch at one message.
        fitting = max(a_second * BATCH_SECONDS, min(a_second * 8 * BATCH_SECONDS, 8))
        self.batch_size = max(min(int(fitting), 4 * self.batch_size, _BATCH_MESSAGES), 1)

    async def _fill_batch(self, waiting: int) -> None:
        room = self.batch_size - 1
        if self._linger and waiting < room and time.monotonic() < self._lately[0] + 1:
            await asyncio.sleep(self._linger)
            waiting = room
        if more := min(waiting, room):
            await self._take(more)

    async def _take(self, count: int) -> None:
        """Only what is waiting now. The client's `fetch` would wait to fill its batch."""
        connection, handler = self._bus.connection, self.handler
        wanted = json.dumps({"batch": count, "max_bytes": _BATCH_BYTES, "no_wait": True})
        left, ended = count, asyncio.Event()

        async def receive(message: Msg) -> None:
            nonlocal left
            if not message.reply:
                # The status says how many will not come. On a cluster it may overtake the others.
                left -= int((message.headers or {}).get("Nats-Pending-Messages", left))
            elif not ended.is_set():
                self._in_hand.append(message)
                left -= 1
            if left <= 0:
                ended.set()

        with suppress(nats.errors.Error, TimeoutError):
            inbox = await connection.subscribe(connection.new_inbox(), cb=receive)
            try:
                pull = f"$JS.API.CONSUMER.MSG.NEXT.{handler.queue.stream}.{handler.service}"
                await connection.publish(pull, wanted.encode(), inbox.subject)
                async with asyncio.timeout(5):
                    await ended.wait()
            finally:
                ended.set()
                await inbox.unsubscribe()

    async def _settle_together(self) -> None:
        if len(plain := list(filter(_is_plain, self._in_hand))) < 2:
            return
        began, deliveries = time.monotonic(), list(map(_delivery, plain))
        if done := await self.handler.together(deliveries):
            finished = set(map(id, plain[:done]))
            self._in_hand = [each for each in self._in_hand if id(each) not in finished]
            for message in plain[:done]:
                await message.ack()
            self.handler.count("handled", deliveries[:done], time.monotonic() - began)

    async def _settle_alone(self, message: Msg) -> None:
        if self._bus.stop.is_set():
            raise Stopped
        began, delivery = time.monotonic(), _delivery(message)
        correlation_id.set(delivery.correlation_id)
        beyond = message.metadata.num_delivered - SUSPECT_DELIVERIES
        if beyond > 0 and beyond % 2:
            rest = min(FIRST_REST * 2 ** min(beyond // 2, 20), _LONGEST_REST)
            log.error("a message keeps coming back unanswered; it rests for %d s", rest)
            await message.nak(delay=rest)
            outcome = "postponed"
        else:
            outcome = await self._try(message, delivery)
        self.handler.count(outcome, [delivery], time.monotonic() - began)

    async def _try(self, message: Msg, delivery: Delivery) -> str:
        sequence, reason = message.metadata.sequence.stream, None
        failures, is_open = self._failures.pop(sequence, 0) + 1, False
        try:
            delivery, is_open = await self.handler.opened(delivery), True
            await self.handler.alone(delivery)
        except Released:
            pass
        except Taken:
            await message.nak(delay=TAKEN_SECONDS)
            return "postponed"
        except Stopped:
            raise
        except Damaged as error:
            delivery, reason = replace(delivery, body=error.stored), str(error)
        except BadInput as error:
            reason = str(error)
        except Exception as error:
            log.exception("try %d failed", failures)
            # Without its object in hand, a dead letter would be empty.
            if failures <= len(RETRY_DELAYS) or not is_open:
                self._failures[sequence] = failures
                if len(self._failures) > _FAILURES_REMEMBERED:
                    del self._failures[next(iter(self._failures))]
                await message.nak(delay=RETRY_DELAYS[:failures][-1])
                return "retried"
            reason = f"failed {failures} times, last with {locate(error)}"
        with delivery.body:
            if reason is not None and not await self._bury(delivery, sequence, reason):
                await message.nak(delay=RETRY_DELAYS[-1])
                return "postponed"
        if queues.OBJECT_HEADER in delivery.headers:
            await message.ack_sync(timeout=5)
            await queues.release(self._bus.js, self.handler.queue, delivery.headers)
        else:
            await message.ack()
        return "handled" if reason is None else "dead_lettered"

    async def _bury(self, delivery: Delivery, sequence: int, reason: str) -> bool:
        """With no room for its letter, the message stays where it is, and blocks no other."""
        try:
            await dead_letters.bury(self._bus.js, self.handler.service, delivery, sequence, reason)
        except (nats.errors.Error, BadInput) as error:
            log.error("cannot store a dead letter (%s): %s", reason, error)
            return False
        log.error("dead letter: %s", reason)
        return True


def _delivery(message: Msg) -> Delivery:
    about = message.metadata
    return delivery_of(
        message.subject, message.headers, message.data, about.timestamp, about.num_pending
    )


def _is_plain(message: Msg) -> bool:
    """Others are handled alone: they may be large, or have failed before."""
    is_new = message.metadata.num_delivered == 1
    return is_new and queues.OBJECT_HEADER not in (message.headers or {})
