"""The routes that operators probe, and the watch that keeps them true."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import nats.errors
from nats.js.errors import NotFoundError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from flakeproof_shared import probes, subjects
from flakeproof_shared.runtime import metrics, queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.runtime.provisioning import provision
from flakeproof_shared.settings import Settings

WATCH_SECONDS: float = 5


@dataclass(frozen=True)
class Health:
    name: str
    bus: Bus
    settings: Settings

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/healthz", self._alive),
            Route("/readyz", self._ready),
            Route("/metrics", self._metrics),
        ]

    async def watch(self) -> None:
        """Send heartbeats, and bring back a stream or consumer that was deleted or lost."""
        while True:
            with suppress(nats.errors.Error):
                await self.bus.connection.publish(f"{subjects.HEALTH}.{self.name}")
            await asyncio.sleep(WATCH_SECONDS)
            try:
                try:
                    await self._measure()
                except NotFoundError:
                    log.warning("a stream or consumer is gone; making it again")
                    await provision(self.bus.connection, self.settings, self.name)
            except nats.errors.Error as error:
                log.warning("JetStream does not answer: %s", error)

    async def _measure(self) -> None:
        js = self.bus.js
        metrics.BACKLOG.labels(self.name).set(await queues.backlog(js, self.name))
        metrics.DEAD_LETTERS.set((await js.stream_info(queues.DEAD.stream)).state.messages)

    async def _trouble(self) -> str | None:
        if self.bus.stop.is_set():
            return "shutting down"
        if not self.bus.connection.is_connected:
            return "not connected to NATS"
        try:
            await self._measure()
        except nats.errors.Error as error:
            return str(error) or "JetStream does not answer"
        return None

    async def _alive(self, request: Request) -> Response:
        return JSONResponse({"service": self.name})

    async def _ready(self, request: Request) -> Response:
        trouble = await self._trouble() or await asyncio.to_thread(probes.trouble)
        answer = {"service": self.name, "ready": not trouble, "reason": trouble}
        return JSONResponse(answer, status_code=503 if trouble else 200)

    async def _metrics(self, request: Request) -> Response:
        await self._trouble()  # Refreshes the gauges.
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
