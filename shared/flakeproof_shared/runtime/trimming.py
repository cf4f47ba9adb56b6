"""Removes from the streams what no service will read again."""

import asyncio
import time
from contextlib import suppress

import nats.errors
from nats.js import JetStreamContext

from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.queues import PUBLIC
from flakeproof_shared.runtime.stored import next_stored, remove_all
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

TRIM_SECONDS: float = 10
# An object is stored before the message that names it.
UNNAMED_SECONDS: float = 3600


async def keep_trimming(js: JetStreamContext, settings: Settings, service: str) -> None:
    while True:
        await asyncio.sleep(TRIM_SECONDS)
        with suppress(nats.errors.Error):  # The health watch says what is wrong.
            for queue in queues.read_by(service):
                await (_trim_public(js, settings) if queue is PUBLIC else _trim_bucket(js, queue))


async def _trim_public(js: JetStreamContext, settings: Settings) -> None:
    """What is too old, and the older half when room is short, once every follower has read it."""
    info = await js.stream_info(PUBLIC.stream)
    state = info.state
    keep = await _first_since(js, PUBLIC.stream, time.time() - settings.retention_days * DAY)
    if state.bytes > (settings.stream_megabytes << 20) * 0.75:
        keep = max(keep, (state.first_seq + state.last_seq) // 2 + 1)
    for follower in queues.FOLLOWED if keep > state.first_seq else ():
        read = (await js.consumer_info(PUBLIC.stream, follower)).ack_floor
        keep = min(keep, (read.stream_seq if read else 0) + 1)
    if keep > max(state.first_seq, 1):
        await remove_all(js, PUBLIC.stream, before=keep)


async def _trim_bucket(js: JetStreamContext, queue: queues.Queue) -> None:
    """Objects that no message names, as after a crash between storing the two."""
    if not (await js.stream_info(queue.bucket_stream)).state.messages:
        return
    oldest = await next_stored(js, queue.stream, 1)
    needed_since = oldest.time.timestamp() if oldest and oldest.time else time.time()
    if (keep := await _first_since(js, queue.bucket_stream, needed_since - UNNAMED_SECONDS)) > 1:
        await remove_all(js, queue.bucket_stream, before=keep)


async def _first_since(js: JetStreamContext, stream: str, moment: float) -> int:
    """A sequence before which all was stored earlier than the moment; 0 if nothing was."""

    async def is_older(sequence: int) -> bool:
        stored = await next_stored(js, stream, sequence)
        return bool(stored and stored.time and stored.time.timestamp() < moment)

    if not await is_older(1):
        return 0
    state = (await js.stream_info(stream)).state
    low, high = state.first_seq, state.last_seq + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if await is_older(middle) else (low, middle)
    return low
