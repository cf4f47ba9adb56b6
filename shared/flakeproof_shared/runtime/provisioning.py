"""Makes the streams, buckets and consumers, and keeps their limits as the settings say.

Nothing that is waiting to be read is ever dropped by a limit: a full stream refuses new messages,
and only `trimming` makes room.
"""

from collections.abc import Iterator

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.runtime.queues import CLAIMS, DEAD, PUBLIC
from flakeproof_shared.runtime.stored import is_cluster
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

_KEPT_UP = ("subjects", "max_age", "duplicate_window", "max_bytes", "discard", "num_replicas")
_CLAIM_SECONDS = 600


async def provision(connection: Client, settings: Settings, service: str) -> None:
    """Changes only what differs, so many processes may run it, and again after any error."""
    js = connection.jetstream()
    found = {info.config.name: info for info in await js.streams_info()}
    usual = 3 if is_cluster(js) else 1
    for wanted in _streams(settings):
        if info := found.get(wanted.name):
            # Without the setting, copies are added on a cluster and never taken away.
            copies = max(info.config.num_replicas or 1, usual)
            await _update(js, info, wanted.evolve(num_replicas=settings.stream_replicas or copies))
        else:
            copies = settings.stream_replicas or usual
            await js.add_stream(wanted.evolve(num_replicas=copies))
    for reader in sorted({*queues.INBOXES, *queues.FOLLOWED}):
        for queue in queues.read_by(reader):
            info = found.get(queue.stream)
            if reader == service or queue is PUBLIC or not (info and info.state.consumer_count):
                await _provision_consumer(js, queue, reader)


def _streams(settings: Settings) -> Iterator[api.StreamConfig]:
    plain = api.StreamConfig(
        discard=api.DiscardPolicy.NEW,
        max_age=0,
        max_bytes=settings.stream_megabytes << 20,
        duplicate_window=queues.DUPLICATE_SECONDS,
    )
    yield api.StreamConfig(
        name=CLAIMS.stream,
        subjects=CLAIMS.subjects,
        discard=api.DiscardPolicy.OLD,
        max_age=_CLAIM_SECONDS,
        max_bytes=1 << 20,
        duplicate_window=_CLAIM_SECONDS,
    )
    for queue in (*queues.WORK, DEAD, PUBLIC):
        is_work = queue in queues.WORK
        # Dead letters hold raw text, which must not be kept for ever.
        stream = plain.evolve(max_age=settings.retention_days * DAY if queue is DEAD else 0)
        yield stream.evolve(
            name=queue.stream,
            subjects=queue.subjects,
            retention=api.RetentionPolicy.WORK_QUEUE if is_work else api.RetentionPolicy.LIMITS,
        )
        if is_work or queue is DEAD:
            # The Object Store's own layout.
            yield stream.evolve(
                name=queue.bucket_stream,
                subjects=[f"$O.{queue.bucket}.C.>", f"$O.{queue.bucket}.M.>"],
                allow_rollup_hdrs=True,
                allow_direct=True,
            )


async def _update(js: JetStreamContext, info: api.StreamInfo, wanted: api.StreamConfig) -> None:
    changes = {name: getattr(wanted, name) for name in _KEPT_UP}
    # NATS would meet a lower limit by deleting messages.
    if (info.config.max_bytes or 0) > changes["max_bytes"] < 2 * info.state.bytes:
        log.warning("%s keeps its size, as it holds too much for `stream_megabytes`", wanted.name)
        del changes["max_bytes"]
    if any(getattr(info.config, name) != value for name, value in changes.items()):
        await js.update_stream(info.config.evolve(**changes))


async def _provision_consumer(js: JetStreamContext, queue: queues.Queue, reader: str) -> None:
    """It has as many copies as its stream."""
    try:
        if (
            await js.consumer_info(queue.stream, reader)
        ).config.ack_wait == queues.ACK_WAIT_SECONDS:
            return
    except NotFoundError:
        pass
    consumer = api.ConsumerConfig(
        durable_name=reader,
        ack_policy=api.AckPolicy.EXPLICIT,
        ack_wait=queues.ACK_WAIT_SECONDS,
        max_ack_pending=10_000,
    )
    await js.add_consumer(queue.stream, consumer)
