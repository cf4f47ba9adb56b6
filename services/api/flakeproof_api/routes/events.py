"""The public subjects, as server-sent events."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated

import nats.errors
from fastapi import APIRouter, Header, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from nats.js import api

from flakeproof_api.access.guard import Caller, Repos, bearer_of
from flakeproof_api.backend import Backend
from flakeproof_shared import subjects
from flakeproof_shared.errors import DatabaseAway
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.runtime.queues import PUBLIC

MOST_STREAMS = 20
_KEEP_ALIVE_SECONDS = 15
_Kind = Annotated[str | None, Query(pattern=f"^({'|'.join(KINDS)})$")]
_Position = Annotated[int | None, Header(ge=0, lt=2**62)]


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def event_routes(backend: Backend) -> APIRouter:
    router, bus = APIRouter(tags=["Server"]), backend.bus
    streams: Counter[str] = Counter()

    @router.get("/events", response_class=EventStream)
    async def follow_events(
        request: Request,
        grant: Caller,
        repos: Repos,
        kind: _Kind = None,
        last_event_id: _Position = None,
    ) -> EventStream:
        """Each public message from now on, or after `Last-Event-ID`. Its kind names the event."""
        if streams[grant.name] >= MOST_STREAMS:
            problem = f"this token has {MOST_STREAMS} streams open already"
            raise HTTPException(429, problem, {"Retry-After": "5"})
        if last_event_id is None:
            try:
                last_event_id = (await bus.js.stream_info(PUBLIC.stream)).state.last_seq
            except nats.errors.Error:
                raise HTTPException(503, "NATS is away", {"Retry-After": "5"}) from None

        def may_go_on() -> bool:
            still_good = backend.door.tokens.grant_of(bearer_of(request), "token", "loan")
            return bool(still_good) and not bus.stop.is_set()

        async def counted(after: int) -> AsyncIterator[bytes]:
            streams[grant.name] += 1
            try:
                # The client then connects again, and goes on from the last id that it saw.
                with suppress(nats.errors.Error, DatabaseAway):
                    async for event in events(repos, kind, after, may_go_on):
                        yield event
            finally:
                streams[grant.name] -= 1

        return EventStream(counted(last_event_id), headers={"X-Accel-Buffering": "no"})

    async def events(
        repos: list[str] | None, kind: str | None, after: int, may_go_on: Callable[[], bool]
    ) -> AsyncIterator[bytes]:
        prefix = f"{subjects.PUBLIC}.{kind or '*'}"
        subject = subjects.for_repo(prefix, repos[0]) if repos and not repos[1:] else f"{prefix}.*"
        consumer = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=60,
        )
        source = await bus.js.pull_subscribe(subject, stream=PUBLIC.stream, config=consumer)
        try:
            yield f"retry: 2000\nid: {after}\n\n".encode()
            quiet_since = time.monotonic()
            while True:
                batch = []
                with suppress(TimeoutError):
                    batch = await source.fetch(1, timeout=2)
                if not await run_in_threadpool(may_go_on):
                    return
                for message in batch:
                    if repos is None or subjects.repo_of(message.subject) in repos:
                        number, name = (
                            message.metadata.sequence.stream,
                            message.subject.split(".")[2],
                        )
                        yield (
                            f"id: {number}\nevent: {name}\ndata: ".encode() + message.data + b"\n\n"
                        )
                if time.monotonic() > quiet_since + _KEEP_ALIVE_SECONDS:
                    quiet_since = time.monotonic()
                    await source.consumer_info()  # Raises if a restart of NATS has lost it.
                    yield b":\n\n"
        finally:
            await source.unsubscribe()

    return router
