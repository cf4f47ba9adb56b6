"""Reads the public stream by sequence number, which needs no right to make a consumer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import RawStreamMsg

from flakeproof_shared.runtime.queues import PUBLIC

# A message can be heard just before it is stored, and none is heard while the server is away.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 2.0


async def follow(client: Client, subject: str, after: int) -> AsyncIterator[RawStreamMsg]:
    """Each message once and in order, for ever, across restarts of the server."""
    js, news, pause = client.jetstream(), asyncio.Event(), _FIRST_PAUSE

    async def hear(_: Msg) -> None:
        news.set()

    await client.subscribe(subject, cb=hear)
    while not client.is_closed:
        news.clear()
        try:
            message = await js.get_msg(PUBLIC.stream, after + 1, subject, next=True)
        except nats.errors.Error:  # Nothing new, or no answer.
            pause = min(2 * pause, _LONGEST_PAUSE)
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), pause)
                pause = _FIRST_PAUSE
        else:
            after = message.seq or after + 1
            yield message
    raise nats.errors.ConnectionClosedError
