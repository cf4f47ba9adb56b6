"""Provisioning on three servers. The fault run has the services on them."""

import asyncio
import io
from types import SimpleNamespace

import pytest

from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.consumer import Consumer
from flakeproof_shared.runtime.provisioning import provision
from flakeproof_shared.settings import Settings
from tests.support.nats_cluster import nats_cluster


def test_streams_of_one_copy_get_three_by_default_and_keep_their_messages(tmp_path):
    stream = queues.INBOXES["scorer"].stream

    async def copies(js):
        streams = await js.streams_info()
        consumer = await js.consumer_info(stream, "scorer")
        groups = [each.cluster for each in (*streams, consumer)]
        return {sum(peer.current for peer in group.replicas or []) + 1 for group in groups}

    async def grown(js):
        while await copies(js) != {3}:
            await asyncio.sleep(0.3)

    async def read(js):
        return (await (await js.pull_subscribe_bind("scorer", stream)).fetch())[0].data

    with nats_cluster(tmp_path) as cluster:
        cluster.ask(lambda js: provision(js._nc, Settings(stream_replicas=1), "scorer"))
        cluster.ask(lambda js: js.publish("flakeproof.internal.run.shop", b"kept"))
        assert cluster.ask(copies) == {1}
        cluster.ask(lambda js: provision(js._nc, Settings(), "scorer"))
        cluster.ask(grown)
        cluster.stop(cluster.leader_of(stream))
        # A service can start while a server is down.
        cluster.ask(lambda js: provision(js._nc, Settings(), "scorer"))
        assert cluster.ask(read) == b"kept"


def test_a_waiting_object_outlasts_anothers_deletion_and_a_crash_of_all_servers(tmp_path):
    queue, subject, body = (
        queues.INBOXES["scorer"],
        "flakeproof.internal.run.shop",
        b"x" * (1 << 20),
    )

    async def headers_of(js, sequence):
        return (await js.get_msg(queue.stream, sequence)).headers

    async def store_two_and_free_one(js):
        for _ in range(2):
            await queues.send(js, subject, io.BytesIO(body), {})
        await queues.release(js, queue, await headers_of(js, 2))

    async def read(js):
        with await queues.open_body(js, queue, b"", await headers_of(js, 1)) as file:
            return file.read()

    with nats_cluster(tmp_path) as cluster:
        cluster.ask(lambda js: provision(js._nc, Settings(), "scorer"))
        cluster.ask(store_two_and_free_one)
        cluster.stop()
        cluster.start()
        assert cluster.ask(read) == body


@pytest.mark.slow
def test_a_batch_is_taken_whole_though_its_end_is_announced_first(tmp_path):
    """NATS 2.12 sends a status at once, and each message when a majority has noted it."""
    queue = queues.INBOXES["scorer"]

    async def take(js):
        for _ in range(12):
            await js.publish("flakeproof.internal.run.shop", b"run")
        bus = SimpleNamespace(connection=js._nc)
        consumer = Consumer(SimpleNamespace(bus=bus, queue=queue, service="scorer"), 0)
        await consumer._take(8)
        first = len(consumer._in_hand)
        await consumer._take(8)
        return first, len(consumer._in_hand)

    with nats_cluster(tmp_path) as cluster:
        cluster.ask(lambda js: provision(js._nc, Settings(), "scorer"))
        assert cluster.ask(take) == (8, 12)
