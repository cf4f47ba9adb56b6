"""The health of every service, from its heartbeats and its backlog."""

import asyncio
import time
from contextlib import suppress

import nats.errors
from nats.aio.msg import Msg

from flakeproof_api.views import Health, ServiceHealth
from flakeproof_shared import subjects
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.times import moment

SILENT_SECONDS: float = 20
_SERVICES = sorted({*queues.INBOXES, *queues.FOLLOWED})


class Pulse:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._began = bus, time.time()
        self._heard: dict[str, float] = {}
        bus.call(lambda: bus.connection.subscribe(f"{subjects.HEALTH}.*", cb=self._hear))

    async def health(self) -> Health:
        backlogs, dead_letters = {}, None
        if self._bus.connection.is_connected:
            with suppress(nats.errors.Error, TimeoutError):
                async with asyncio.timeout(3):
                    counts = (queues.backlog(self._bus.js, name) for name in _SERVICES)
                    backlogs = dict(zip(_SERVICES, await asyncio.gather(*counts), strict=True))
                    dead = await self._bus.js.stream_info(queues.DEAD.stream)
                    dead_letters = dead.state.messages
        self._heard["api"] = time.time()
        services = [self._of(name, backlogs.get(name)) for name in _SERVICES]
        answers = dead_letters is not None
        healthy = answers and all(service.state == "up" for service in services)
        return Health(healthy=healthy, nats=answers, dead_letters=dead_letters, services=services)

    def _of(self, name: str, backlog: int | None) -> ServiceHealth:
        heard = self._heard.get(name)
        is_silent = (heard or self._began) < time.time() - SILENT_SECONDS
        return ServiceHealth(
            service=name,
            state="silent" if is_silent else "up" if heard else "unknown",
            last_heard=moment(int(heard)) if heard else None,
            backlog=backlog,
        )

    async def _hear(self, beat: Msg) -> None:
        if (name := beat.subject.rpartition(".")[2]) in _SERVICES:
            self._heard[name] = time.time()
