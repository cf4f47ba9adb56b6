"""One service's process, from connecting to a clean exit."""

import asyncio
import gc
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from socket import IPPROTO_TCP, TCP_NODELAY, socket
from typing import Any

import nats.errors
import uvicorn
from faststream import AckPolicy, StreamMessage
from faststream.nats import JStream, NatsBroker, PullSub
from faststream.security import BaseSecurity
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from starlette.applications import Starlette
from starlette.routing import Mount

from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.consumer import GRACE_SECONDS, Consumer
from flakeproof_shared.runtime.handling import Handler, patiently
from flakeproof_shared.runtime.health import Health
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.runtime.overtaking import Overtaker
from flakeproof_shared.runtime.provisioning import provision
from flakeproof_shared.runtime.service import Service
from flakeproof_shared.runtime.stored import is_cluster
from flakeproof_shared.runtime.sweeping import Turn, keep_sweeping
from flakeproof_shared.runtime.tls import https, nats_tls
from flakeproof_shared.runtime.trimming import keep_trimming
from flakeproof_shared.settings import Settings

Build = Callable[[Settings, Bus], Service]
Chore = Callable[[], Coroutine[None, None, None]]

_is_status = JetStreamContext.is_status_msg


def _is_servers_status(message: Msg | None) -> str | None:
    """nats-py drops any message with a `Status` header, though a sender can set one too.

    While a consumer has no leader, FastStream would pull again and again with no pause. Taken for
    a heartbeat, the server's "no responders" leaves the pull to run out.
    """
    status = None if message and message.reply.startswith("$JS.ACK.") else _is_status(message)
    return "100" if status == "503" else status


JetStreamContext.is_status_msg = staticmethod(_is_servers_status)  # type: ignore[assignment]


async def serve(
    name: str, build: Build, settings: Settings, listener: socket, ending: asyncio.Event
) -> bool:
    """Run until `ending` is set. Return False if the connection closed for good before that."""
    lost = False

    def take_no_more() -> None:
        for subscriber in broker.subscribers:
            subscriber.running = False

    async def on_closed() -> None:
        # FastStream's pull loop would spin on a closed connection and starve everything else.
        nonlocal lost
        lost = not ending.is_set()
        take_no_more()
        ending.set()

    async def on_error(error: Exception) -> None:
        log.warning("NATS: %s", str(error) or type(error).__name__)

    broker = NatsBroker(
        settings.secret("nats_url").split(","),
        name=f"flakeproof-{name}",
        security=BaseSecurity(nats_tls(settings, settings.secret("nats_url"))),
        max_reconnect_attempts=-1,
        reconnect_time_wait=1,
        closed_cb=on_closed,
        error_cb=on_error,
        # A server that has vanished, with no word from its machine, is left after 20 seconds.
        ping_interval=5,
        max_outstanding_pings=3,
        graceful_timeout=1,
        drain_timeout=2,
        apply_types=False,
        decoder=_raw,
        logger=None,
    )
    starting = asyncio.create_task(_start(name, build, settings, broker))
    await asyncio.wait(
        [starting, asyncio.create_task(ending.wait())], return_when="FIRST_COMPLETED"
    )
    if starting.cancel():
        return not lost
    bus, service, consumers, chores = starting.result()
    health = Health(name, bus, settings)
    chores += [health.watch, partial(keep_trimming, bus.js, settings, name)]
    tasks = [asyncio.create_task(chore()) for chore in chores]
    routes = health.routes() + ([Mount("", service.web)] if service.web else [])
    web = _Server(
        uvicorn.Config(
            Starlette(routes=routes),
            log_config=None,
            access_log=False,
            lifespan="off",
            **https(settings),
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
    )
    # asyncio leaves this off for a socket made without a protocol. Then each answer's body waits
    # 40 ms for the acknowledgement of its headers.
    listener.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    serving = asyncio.create_task(web.serve([listener]))
    gc.freeze()  # What start-up made stays, and need not be walked again and again.
    log.info("ready")
    await ending.wait()

    take_no_more()  # First, or a job that is handed back would come straight here again.
    bus.stop.set()
    web.should_exit = True
    await asyncio.gather(serving, *(consumer.finish() for consumer in consumers))
    for task in tasks:
        task.cancel()
    try:
        await broker.stop()
    except* (nats.errors.Error, OSError):
        log.warning("NATS is away; what was not acknowledged will come again")
    log.info("the connection to NATS closed" if lost else "stopped")
    return not lost


async def _start(
    name: str, build: Build, settings: Settings, broker: NatsBroker
) -> tuple[Bus, Service, list[Consumer], list[Chore]]:
    try:
        bus = Bus(await broker.connect(), threading.Event())
    except (nats.errors.Error, ValueError) as error:
        raise BadInput(f"FLAKEPROOF_NATS_URL does not work: {error}") from None
    await bus.persist(lambda: provision(bus.connection, settings, name))
    service = await patiently(bus, lambda: asyncio.to_thread(build, settings, bus))
    turn, consumers = Turn(), []
    chores: list[Chore] = []
    if service.sweep:
        chores.append(partial(keep_sweeping, service.sweep, service.due, turn))
    for queue in queues.read_by(name):
        is_public = queue is queues.PUBLIC
        one = service.follow if is_public else service.handle
        many = service.follow_all if is_public else service.handle_all
        if not one and not many:
            continue
        its_turn = nullcontext() if queue is queues.REPAIRS else turn
        consumer = Consumer(Handler(name, queue, bus, its_turn, one, many), service.linger)
        consumers.append(consumer)
        _consume(broker, consumer)
        chores.append(consumer.send_heartbeats)
        overtaker = Overtaker(consumer)
        if is_cluster(bus.js) and not is_public:
            chores.append(overtaker.keep_rescuing)
        # The dispatcher acts only when it has read all, so it gains nothing by reading ahead.
        if name != "dispatcher":
            chores.append(overtaker.run)
    for subject, answer in service.replies.items():
        _reply(broker, subject, name, answer)
    await bus.persist(broker.start)
    return bus, service, consumers, chores


def _consume(broker: NatsBroker, consumer: Consumer) -> None:
    queue = consumer.handler.queue

    @broker.subscriber(
        queue.subjects[0],  # Only a label: the durable has its own filter.
        stream=JStream(queue.stream, declare=False),
        durable=consumer.handler.service,
        # A prefetched message would get no heartbeats. The consumer takes more when it can.
        pull_sub=PullSub(batch_size=1, timeout=2),
        ack_policy=AckPolicy.MANUAL,
        no_reply=True,
    )
    async def consume(message: Msg) -> None:
        await consumer.consume(message)


def _reply(broker: NatsBroker, subject: str, group: str, answer: Callable[[bytes], bytes]) -> None:
    @broker.subscriber(subject, queue=group)
    async def reply(message: Msg) -> bytes:
        return await asyncio.to_thread(answer, message.data)


async def _raw(message: StreamMessage[Msg]) -> Any:
    return message.raw_message


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, which has more to stop than the web server."""
        yield
