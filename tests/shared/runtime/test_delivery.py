"""The consumer runtime against a real nats-server with its default limits."""

import asyncio
import errno
import io
import threading
import time

from flakeproof_shared.errors import Away, BadInput, Stopped
from flakeproof_shared.runtime import consumer, dead_letters, health, queues, sweeping
from tests.shared.runtime.serving import INBOX, SUBJECT, in_a_loop, running, until


@in_a_loop
async def test_an_error_is_retried_later_while_other_messages_go_on(broker, monkeypatch):
    seen = []

    def handle(delivery, bus):
        seen.append(delivery.body.read())
        if seen == [b"first"]:
            raise RuntimeError

    monkeypatch.setattr(consumer, "RETRY_DELAYS", (1,))
    async with running(broker, handle) as service:
        await service.js.publish(SUBJECT, b"first")
        await service.js.publish(SUBJECT, b"second")
        await service.drained()
        assert seen == [b"first", b"second", b"first"]
        assert await service.letters() == []


@in_a_loop
async def test_a_lasting_error_is_dead_lettered_and_can_be_replayed(broker, monkeypatch):
    seen = []

    def handle(delivery, bus):
        seen.append((delivery.subject, delivery.body.read(), delivery.headers["commit"]))
        if len(seen) <= 3:
            raise RuntimeError("text from a report")

    async with running(broker, handle) as service:
        await service.js.publish(SUBJECT, b"body", headers={"commit": "abc", "Nats-Msg-Id": "1"})
        await service.drained()
        (letter,) = await service.letters()
        assert letter.reason.startswith("failed 3 times, last with RuntimeError at ")
        assert "text from a report" not in letter.reason
        await dead_letters.replay(service.js, letter.id)
        await service.drained()
        assert seen == [(SUBJECT, b"body", "abc")] * 4
        assert await service.letters() == []


@in_a_loop
async def test_a_message_at_the_size_limit_is_dead_lettered_whole(broker, monkeypatch):
    """A letter's own headers would push it past max_payload, and close the connection."""
    body, seen = b"x" * (1 << 20), []

    def handle(delivery, bus):
        seen.append(delivery.body.read())
        if len(seen) == 1:
            raise BadInput("no good")

    async with running(broker, handle) as service:
        await service.js.publish(SUBJECT, body)
        await service.drained()
        (letter,) = await service.letters()
        assert letter.reason == "no good"
        await dead_letters.replay(service.js, letter.id)
        await service.drained()
        assert seen == [body, body]


@in_a_loop
async def test_large_payloads_are_freed_once_handled(broker, monkeypatch):
    """Together they are several times the bucket's size."""
    sizes = []
    async with running(broker, lambda each, _: sizes.append(len(each.body.read()))) as service:
        for _ in range(8):
            await queues.send(service.js, SUBJECT, io.BytesIO(b"x" * (5 << 20)), {})
            await service.drained()
        await service.js.publish(SUBJECT, b"", headers={queues.OBJECT_HEADER: "missing"})
        await service.drained()
        assert sizes == [5 << 20] * 8
        assert "names no object" in (await service.letters())[0].reason


@in_a_loop
async def test_a_long_job_runs_once_though_a_replica_is_waiting(broker, monkeypatch):
    starts = []

    def handle(delivery, bus):
        starts.append(delivery.body.read())
        time.sleep(4.5)

    async with running(broker, handle) as service, running(broker, handle):
        await service.js.publish(SUBJECT, b"long")
        await service.drained()
        assert starts == [b"long"]


@in_a_loop
async def test_shutdown_hands_an_unfinished_job_back(broker, monkeypatch):
    monkeypatch.setattr(queues, "ACK_WAIT_SECONDS", 600)
    starts = []

    def wait_for_the_end(delivery, bus):
        starts.append(delivery.body.read())
        bus.stop.wait(30)
        raise Stopped

    async with running(broker, wait_for_the_end) as service:
        await service.js.publish(SUBJECT, b"job")
        await until(lambda: starts)
    assert service.task.result() is True
    async with running(broker, lambda each, _: starts.append(each.body.read())) as service:
        await service.drained()
    assert starts == [b"job", b"job"]


@in_a_loop
async def test_a_message_is_acknowledged_only_once_its_output_is_stored(broker, monkeypatch):
    output, stream = "flakeproof.internal.run.shop", queues.INBOXES["scorer"].stream
    async with running(broker, lambda each, bus: bus.send(output, b"result")) as service:
        config = (await service.js.stream_info(stream)).config
        await service.js.update_stream(config.evolve(max_msgs=1))
        await service.js.publish(output, b"fills the stream")
        await service.js.publish(SUBJECT, b"input")
        await asyncio.sleep(2.5)
        assert await service.held() == 1
        assert (
            'flakeproof_backlog_messages{service="ingest"} 1.0'
            in (await service.get("/metrics")).text
        )
        await service.js.update_stream(config)
        await service.drained()
        assert (await service.held(stream), await service.letters()) == (2, [])


@in_a_loop
async def test_a_message_that_is_never_answered_rests_and_is_not_given_up(broker, monkeypatch):
    monkeypatch.setattr(consumer, "FIRST_REST", 0.05)
    tries = []

    def die_often(delivery, bus):
        tries.append(time.monotonic())
        if len(tries) < 15:
            raise Stopped
        if len(tries) == 15:
            raise RuntimeError  # Its first failure, however often it has been delivered.

    async with running(broker, die_often) as service:
        await service.js.publish(SUBJECT, b"unlucky")
        await service.drained()
        assert (len(tries), await service.letters()) == (16, [])
        assert tries[14] - tries[13] > 0.7


@in_a_loop
async def test_an_outage_is_waited_out_however_long(broker, monkeypatch):
    troubles = [Away("the database"), OSError(errno.ENOSPC, "full")] * 8
    seen = []

    def handle(delivery, bus):
        body = delivery.body.read()
        if troubles:
            raise troubles.pop()
        seen.append(body)

    async with running(broker, handle) as service:
        await service.js.publish(SUBJECT, b"patient")
        await service.drained()
        assert (seen, await service.letters()) == ([b"patient"], [])


@in_a_loop
async def test_waiting_messages_come_together_and_a_bad_one_harms_no_other(broker, monkeypatch):
    batches, go = [], threading.Event()

    def handle_all(deliveries):
        go.wait(60)
        bodies = [int(each.body.read()) for each in deliveries]
        if 150 in bodies:
            raise BadInput("no good")
        batches.append(bodies)

    async with running(broker, None, handle_all=handle_all) as service:
        for number in range(300):
            await service.js.publish(SUBJECT, b"%d" % number)
        go.set()
        await service.drained()
        assert sorted(n for batch in batches for n in batch) == [*range(150), *range(151, 300)]
        assert max(map(len, batches)) > 10
        assert len(await service.letters()) == 1


@in_a_loop
async def test_a_sweep_comes_as_soon_as_it_is_due(broker, monkeypatch):
    monkeypatch.setattr(sweeping, "SWEEP_SECONDS", 600)
    wanted, swept = [], []

    def sweep():
        swept.append(len(wanted))
        wanted.clear()

    def due():
        return min(wanted, default=float("inf"))

    async with running(
        broker, lambda *_: wanted.append(time.monotonic()), sweep, due=due
    ) as service:
        await service.js.publish(SUBJECT, b"")
        await until(lambda: swept == [0, 1])


@in_a_loop
async def test_a_deleted_consumer_is_not_ready(broker, monkeypatch):
    monkeypatch.setattr(health, "WATCH_SECONDS", 600)
    async with running(broker, print) as service:
        await service.js.delete_consumer(INBOX.stream, INBOX.name)
        assert (await service.get("/readyz")).status_code == 503
        assert (await service.get("/healthz")).status_code == 200


@in_a_loop
async def test_a_deleted_consumer_is_made_again(broker, monkeypatch):
    monkeypatch.setattr(health, "WATCH_SECONDS", 0.1)
    seen = []
    async with running(broker, lambda each, _: seen.append(each.body.read())) as service:
        await service.js.delete_consumer(INBOX.stream, INBOX.name)
        await service.js.publish(SUBJECT, b"after")
        await until(lambda: seen == [b"after"])


@in_a_loop
async def test_work_goes_on_after_nats_restarts(broker, monkeypatch):
    seen = []
    async with running(broker, lambda each, _: seen.append(each.body.read())) as service:
        broker.stop()
        await until(lambda: not service.bus.connection.is_connected)
        assert (await service.get("/readyz")).json()["reason"] == "not connected to NATS"
        broker.start()
        await service.js.publish(SUBJECT, b"after", timeout=20)
        await until(lambda: seen == [b"after"])


@in_a_loop
async def test_a_service_stops_while_nats_is_away(broker, monkeypatch):
    async with running(broker, print) as service:
        broker.stop()
        await until(lambda: not service.bus.connection.is_connected)
    assert service.task.result() is True


@in_a_loop
async def test_a_closed_connection_ends_the_process(broker, monkeypatch):
    async with running(broker, print) as service:
        await service.bus.connection.close()
        assert await asyncio.wait_for(service.task, 20) is False


@in_a_loop
async def test_a_sender_cannot_make_a_service_publish(broker, monkeypatch):
    """FastStream would answer to a `reply_to` header, with the service's own permissions."""
    async with running(broker, lambda *_: None) as service:
        await service.js.publish(SUBJECT, b"", headers={"reply_to": "flakeproof.public.verdict.x"})
        await service.drained()
        await service.bus.connection.flush()
        assert await service.held(queues.PUBLIC.stream) == 0


@in_a_loop
async def test_sweeps_go_on_after_one_fails(broker, monkeypatch):
    monkeypatch.setattr(sweeping, "SWEEP_SECONDS", 0.01)
    sweeps = []

    def sweep():
        sweeps.append(1)
        raise RuntimeError

    async with running(broker, print, sweep):
        await until(lambda: len(sweeps) > 2)


@in_a_loop
async def test_what_a_service_leaves_of_a_batch_comes_again(broker, monkeypatch):
    seen, sizes, go = [], [], threading.Event()

    def handle_all(deliveries):
        go.wait(60)
        sizes.append(len(deliveries))
        seen.append(int(deliveries[0].body.read()))
        return 1

    async with running(broker, None, handle_all=handle_all) as service:
        for number in range(20):
            await service.js.publish(SUBJECT, b"%d" % number)
        go.set()
        await service.drained()
        assert (set(seen), max(sizes) > 1) == (set(range(20)), True)
