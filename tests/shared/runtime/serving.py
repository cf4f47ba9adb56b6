"""A service of a test's own, in the real runtime."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import nats
import requests

from flakeproof_shared.runtime import dead_letters, queues
from flakeproof_shared.runtime.process import serve
from flakeproof_shared.runtime.service import Service
from flakeproof_shared.settings import Settings

SUBJECT = "flakeproof.in.results.shop"
INBOX = queues.INBOXES["ingest"]


class Running:
    async def get(self, route):
        return await asyncio.to_thread(requests.get, f"{self.url}{route}", timeout=10)

    async def held(self, stream=INBOX.stream):
        return (await self.js.stream_info(stream)).state.messages

    async def holds(self, count, stream=INBOX.stream):
        async with asyncio.timeout(90):
            while await self.held(stream) != count:
                await asyncio.sleep(0.02)

    async def drained(self, stream=INBOX.stream):
        await self.holds(0, stream)

    async def letters(self):
        return [letter async for letter in dead_letters.letters(self.js)]


@asynccontextmanager
async def running(broker, handle, sweep=None, name="ingest", **more):
    """`handle` gets the delivery and the bus."""
    service, listener = Running(), socket.create_server(("127.0.0.1", 0))
    service.url, service.ending = f"http://127.0.0.1:{listener.getsockname()[1]}", asyncio.Event()

    def build(settings, bus):
        service.bus = bus
        return Service(lambda delivery: handle(delivery, bus), sweep, **more)

    settings = Settings(nats_url=broker.url, stream_megabytes=16)
    service.task = asyncio.create_task(serve(name, build, settings, listener, service.ending))
    assert await ready(service)
    client = await nats.connect(
        broker.url.split(","), reconnect_time_wait=0.1, error_cb=asyncio.Queue().put
    )
    service.js = client.jetstream()
    try:
        yield service
    finally:
        service.ending.set()
        await asyncio.wait_for(service.task, 30)
        await client.close()


async def ready(service):
    async with asyncio.timeout(90):
        while True:
            with suppress(requests.Timeout):
                if (await service.get("/readyz")).status_code == 200:
                    return True
            await asyncio.sleep(0.1)


async def until(probe):
    async with asyncio.timeout(90):
        while not probe():
            await asyncio.sleep(0.02)


def in_a_loop(test):
    return lambda broker, monkeypatch: asyncio.run(test(broker, monkeypatch))
