"""No limit drops a message that has been accepted and not yet read."""

import asyncio
import io
from types import SimpleNamespace

import nats
import pytest
from nats.js.errors import APIError

from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime import dead_letters, objects, overtaking, process, queues, trimming
from flakeproof_shared.runtime.provisioning import provision
from flakeproof_shared.settings import Settings
from tests.shared.runtime.serving import INBOX, SUBJECT, in_a_loop, running, until

PUBLIC, FILLING = queues.PUBLIC.stream, b"x" * (500 << 10)


async def fill(js, subject):
    for count in range(100):
        try:
            await js.publish(subject, FILLING)
        except APIError:
            return count
    raise AssertionError("it never filled")


@in_a_loop
async def test_limits_change_but_never_below_what_is_held(broker, monkeypatch):
    output, stream = "flakeproof.internal.run.shop", queues.INBOXES["scorer"].stream
    async with running(broker, print) as service:
        monkeypatch.setattr(queues, "ACK_WAIT_SECONDS", 9)
        connection = service.bus.connection
        await provision(connection, Settings(retention_days=2, stream_megabytes=32), "ingest")
        assert (await service.js.consumer_info(INBOX.stream, INBOX.name)).config.ack_wait == 9
        held = await fill(service.js, output)
        await provision(connection, Settings(retention_days=2, stream_megabytes=16), "ingest")
        configs = {each.config.name: each.config for each in await service.js.streams_info()}
        assert (await service.held(stream), held > 60) == (held, True)
        assert [name for name, each in configs.items() if each.max_bytes > 16 << 20] == [stream]
        expiring = {name for name, each in configs.items() if each.max_age > 3600}
        assert expiring == {queues.DEAD.stream, queues.DEAD.bucket_stream}


@in_a_loop
async def test_a_refused_message_is_no_duplicate_and_leaves_no_object(broker, monkeypatch):
    output, queue = "flakeproof.internal.run.shop", queues.INBOXES["scorer"]
    async with running(broker, print) as service:
        js, headers = service.js, {"Nats-Msg-Id": "same"}
        await js.update_stream((await js.stream_info(queue.stream)).config.evolve(max_msgs=1))
        await js.publish(output, b"fills it")
        with pytest.raises(APIError):
            await queues.send(js, output, io.BytesIO(FILLING * 4), headers)
        assert (await js.stream_info(queue.bucket_stream)).state.bytes < 1000
        await js.purge_stream(queue.stream)
        await queues.send(js, output, io.BytesIO(FILLING * 4), headers)
        assert await service.held(queue.stream) == 1
        with pytest.raises(BadInput, match="stream_megabytes"):
            await queues.send(js, output, io.BytesIO(FILLING * 40), {})


@in_a_loop
async def test_a_message_that_just_misses_the_limit_evicts_no_other(broker, monkeypatch):
    output, stream = "flakeproof.internal.run.shop", queues.INBOXES["scorer"].stream
    async with running(broker, print) as service:
        await fill(service.js, output)
        free = (16 << 20) - (await service.js.stream_info(stream)).state.bytes
        with pytest.raises(APIError):
            await queues.send(service.js, output, io.BytesIO(b"x" * (free - 10)), {})
        assert (await service.js.stream_info(stream)).state.first_seq == 1


@in_a_loop
async def test_a_reused_object_name_is_a_dead_letter(broker, monkeypatch):
    async with running(broker, lambda *_: None) as service:
        await (await service.js.object_store(INBOX.bucket)).put("report.zip", FILLING)
        for _ in range(2):
            await service.js.publish(SUBJECT, b"", headers={queues.OBJECT_HEADER: "report.zip"})
            await service.drained()
            await service.holds(1, INBOX.bucket_stream)
        [letter] = await service.letters()
        assert "used its object's name" in letter.reason


@in_a_loop
async def test_the_public_stream_is_trimmed_only_as_far_as_both_have_read(broker, monkeypatch):
    monkeypatch.setattr(trimming, "TRIM_SECONDS", 0.05)
    async with running(broker, None, name="api", follow=lambda _: None) as service:
        held = await fill(service.js, "flakeproof.public.verdict.shop")
        await asyncio.sleep(0.5)
        assert await service.held(PUBLIC) == held
        dispatcher = await service.js.pull_subscribe_bind("dispatcher", PUBLIC)
        for message in await dispatcher.fetch(3):
            await message.ack_sync(10)
        await service.holds(held - 3, PUBLIC)
        await service.js.publish("flakeproof.public.verdict.shop", FILLING)


@in_a_loop
async def test_old_public_messages_go_once_read(broker, monkeypatch):
    async with running(broker, print) as service:
        for _ in range(9):
            await service.js.publish("flakeproof.public.verdict.shop", b"")
        for follower in queues.FOLLOWED:
            for message in await (await service.js.pull_subscribe_bind(follower, PUBLIC)).fetch(9):
                await message.ack_sync(10)
        sixth = (await service.js.get_msg(PUBLIC, 6)).time.timestamp()
        monkeypatch.setattr(
            trimming, "time", SimpleNamespace(time=lambda: sixth + 7 * 86_400 - 1e-6)
        )
        await trimming._trim_public(service.js, Settings())
        assert (await service.js.stream_info(PUBLIC)).state.first_seq == 6


@in_a_loop
async def test_only_an_object_that_no_message_names_is_trimmed(broker, monkeypatch):
    monkeypatch.setattr(trimming, "UNNAMED_SECONDS", 0)
    queue = queues.INBOXES["scorer"]
    async with running(broker, print) as service:
        js, bucket = service.js, await service.js.object_store(queue.bucket)
        await bucket.put("orphan", FILLING)
        await js.publish("flakeproof.internal.run.shop", b"the oldest")
        await queues.send(js, "flakeproof.internal.run.shop", io.BytesIO(FILLING * 2), {})
        await trimming._trim_bucket(js, queue)
        [kept] = await bucket.list()
        assert kept.name != "orphan" and kept.size < len(FILLING)
        body = await queues.open_body(js, queue, b"", (await js.get_msg(queue.stream, 2)).headers)
        with body:
            assert body.read() == FILLING * 2


@in_a_loop
async def test_with_no_room_for_its_dead_letter_a_message_stays(broker, monkeypatch):
    seen = []

    def handle(delivery, bus):
        if len(body := delivery.body.read()) > 10:
            raise BadInput("no good")
        seen.append(body)

    async with running(broker, handle) as service:
        held = await fill(service.js, "flakeproof.dead.ingest")
        await service.js.publish(SUBJECT, FILLING)
        await service.js.publish(SUBJECT, b"good")
        await until(lambda: seen)
        await service.holds(1)
        assert await service.held(queues.DEAD.stream) == held
        await service.js.purge_stream(queues.DEAD.stream)
        await service.drained()
        assert [letter.reason for letter in await service.letters()] == ["no good"]


@in_a_loop
async def test_a_large_message_that_comes_again_is_no_dead_letter(broker, monkeypatch):
    seen = []
    async with running(broker, lambda each, _: seen.append(each.headers)) as service:
        await queues.send(service.js, SUBJECT, io.BytesIO(FILLING * 2), {})
        await service.holds(1, INBOX.bucket_stream)
        await service.js.publish(SUBJECT, b"", headers=dict(seen[0]))
        await service.drained()
        assert (len(seen), await service.letters()) == (1, [])


@in_a_loop
async def test_a_message_that_the_consumer_has_passed_is_still_handled(broker, monkeypatch):
    """A stream that keeps what is acknowledged looks like one whose copies have disagreed."""
    monkeypatch.setattr(process, "is_cluster", lambda js: True)
    monkeypatch.setattr(overtaking, "RESCUE_SECONDS", 0.1)
    async with await nats.connect(broker.url) as client:
        await client.jetstream().add_stream(name=INBOX.stream, subjects=INBOX.subjects)
    seen = []
    async with running(broker, lambda each, _: seen.append(each.body.read())) as service:
        await service.js.publish(SUBJECT, b"passed")
        await service.drained()
        assert seen[:2] == [b"passed"] * 2


@in_a_loop
async def test_an_object_that_cannot_be_opened_is_not_lost(broker, monkeypatch):
    subject, queue, seen = "flakeproof.internal.run.shop", queues.INBOXES["scorer"], []
    async with running(broker, lambda each, _: seen.append(each.body.read()), name="scorer") as it:
        await (await it.js.object_store(queue.bucket)).put("not packed", FILLING)
        await it.js.publish(subject, b"", headers={queues.OBJECT_HEADER: "not packed"})
        await it.drained(queue.stream)
        [letter] = await it.letters()
        await dead_letters.replay(it.js, letter.id)
        await it.drained(queue.stream)
        assert (len(seen[0]), "damaged" in letter.reason) == (len(FILLING), True)

        # A fault that passes, but only after the last try.
        files = iter([None] * 3)
        real = objects.TemporaryFile
        monkeypatch.setattr(objects, "TemporaryFile", lambda: next(files, real)())
        await queues.send(it.js, subject, io.BytesIO(FILLING * 2), {})
        await it.drained(queue.stream)
        assert (seen == [FILLING, FILLING * 2], await it.letters()) == (True, [])
