"""Lets other repositories' messages pass the backlog of a busy one.

A consumer delivers in the order of the stream. While it is behind, this takes the oldest
undelivered message of each other repository in turn, straight from the stream, and deletes it once
it is handled. After any trouble the message is still in its place, and the consumer gets to it.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import nats.errors
from nats.js import api

from flakeproof_shared import subjects
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.consumer import Consumer
from flakeproof_shared.runtime.handling import delivery_of
from flakeproof_shared.runtime.logs import correlation_id, locate, log
from flakeproof_shared.runtime.stored import next_stored, remove

PATIENCE_SECONDS = 0.5
RESCUE_SECONDS: float = 10


class Overtaker:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._handler = consumer, consumer.handler
        self._js, self._queue = self._handler.bus.js, self._handler.queue
        self._tried: dict[str, int] = {}
        """The last sequence looked at for each repository, the longest unserved first."""
        self._read_out: dict[str, int] = {}
        """The public stream keeps what was read: a repository's count when it had no more."""

    async def run(self) -> None:
        while not self._handler.bus.stop.is_set():
            found = False
            if front := self._front():
                try:
                    found = await self._round(front)
                except nats.errors.Error:
                    pass  # The health watch says what is wrong.
                except Exception:
                    log.exception("could not look past a backlog")
            if not found:
                await asyncio.sleep(PATIENCE_SECONDS)

    async def keep_rescuing(self) -> None:
        """When a cluster's copies have disagreed, a consumer may pass a message that stays."""
        js, stream, passed = self._js, self._queue.stream, 0
        while True:
            await asyncio.sleep(RESCUE_SECONDS)
            with suppress(nats.errors.Error):
                start = 1
                while (left := await next_stored(js, stream, start)) and (left.seq or 0) <= passed:
                    log.warning("message %s of %s was passed over", left.seq, stream)
                    await self._handle(left, 0)
                    start = (left.seq or 0) + 1
                # For the next round, by when all that was acknowledged has been removed.
                floor = (await js.consumer_info(stream, self._handler.service)).ack_floor
                passed = floor.stream_seq if floor else 0

    def _front(self) -> str | None:
        """The repository at which the consumer is, if it is behind."""
        latest, idle_since = self._consumer.latest, self._consumer.idle_since
        is_busy = idle_since is None or time.monotonic() < idle_since + PATIENCE_SECONDS
        if latest and is_busy and time.time() > latest.received.timestamp() + PATIENCE_SECONDS:
            return _of_its_repo(latest.subject)
        return None

    async def _round(self, front: str) -> bool:
        state = (await self._js.stream_info(self._queue.stream, subjects_filter=">")).state
        held: Counter[str] = Counter()
        for subject, count in (state.subjects or {}).items():
            held[_of_its_repo(subject)] += count
        self._tried = {repo: last for repo, last in self._tried.items() if repo in held}
        found = False
        for repo in [*sorted(held.keys() - self._tried, key=held.__getitem__), *self._tried]:
            if repo == front or self._read_out.get(repo) == held[repo]:
                continue
            if self._handler.bus.stop.is_set() or not self._front():
                break
            if stored := await self._claim_next(repo, held[repo]):
                await self._handle(stored, held[repo] - 1)
                found = True
                if self._queue is queues.REPAIRS:
                    break  # That took long, and others may have come.
        return found

    async def _claim_next(self, repo: str, held: int) -> api.RawStreamMsg | None:
        """Of the replicas that claim one message, JetStream tells all but one that it is a copy."""
        js, stream, service = self._js, self._queue.stream, self._handler.service
        delivered = (await js.consumer_info(stream, service)).delivered
        front = delivered.stream_seq if delivered else 0
        self._tried[repo] = last = max(self._tried.pop(repo, 0), front)
        # What the consumer is about to take would be handled twice.
        near = front + 2 * (self._consumer.batch_size - 1)
        while stored := await next_stored(js, stream, last + 1, repo):
            if (stored.seq or 0) <= near:
                return None
            self._tried[repo] = last = stored.seq or 0
            claim = {api.Header.MSG_ID.value: f"{service} {stream} {last}"}
            if not (await js.publish(f"{subjects.CLAIMS}.{service}", headers=claim)).duplicate:
                return stored
        if self._queue is queues.PUBLIC:
            self._read_out[repo] = held
        return None

    async def _handle(self, stored: api.RawStreamMsg, waiting: int) -> None:
        received = stored.time or datetime.now(UTC)
        delivery = delivery_of(
            stored.subject or "", stored.headers, stored.data or b"", received, waiting
        )
        correlation_id.set(delivery.correlation_id)
        began = time.monotonic()
        try:
            delivery = await self._handler.opened(delivery)
            with delivery.body:
                await self._handler.alone(delivery)
        except Exception as error:
            log.info("left in its place after %s", locate(error))
            return
        self._handler.count("handled", [delivery], time.monotonic() - began)
        if self._queue is not queues.PUBLIC:
            await remove(self._js, self._queue.stream, stored.seq or 0)
            await queues.release(self._js, self._queue, delivery.headers)


def _of_its_repo(subject: str) -> str:
    """A filter for a repository's messages of every kind."""
    return "*." * subject.count(".") + subject.rpartition(".")[2]
