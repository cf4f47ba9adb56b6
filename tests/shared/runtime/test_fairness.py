"""One busy repository, or one slow repair, holds back no other."""

import asyncio
import io
import threading
import time

import pytest
from fastapi import HTTPException
from nats.js.errors import APIError

from flakeproof_api.room import Room
from flakeproof_api.sending import store
from flakeproof_shared.errors import BadInput, Taken
from flakeproof_shared.runtime import consumer, queues
from tests.shared.runtime.serving import INBOX, SUBJECT, in_a_loop, running, until

BUSY, QUIET = "flakeproof.in.results.busy", "flakeproof.in.report.quiet"


class Paced:
    """Slow until the quiet repository has been served, so no timing is asserted."""

    def __init__(self, wanted):
        self.seen, self.wanted = [], wanted

    def __call__(self, delivery, bus=None):
        self.seen.append(body := delivery.body.read()[:20])
        if delivery.subject.endswith("quiet"):
            self.wanted.discard(body)
        elif self.wanted:
            time.sleep(0.05)


async def publish_all(js, subject, count):
    for start in range(0, count, 100):
        await asyncio.gather(*(js.publish(subject, b"%d" % n) for n in range(start, start + 100)))


@in_a_loop
async def test_a_quiet_repository_passes_a_backlog_and_all_is_handled_once(broker, monkeypatch):
    monkeypatch.setattr(queues, "ACK_WAIT_SECONDS", 60)
    quiet = [b"first", b"x" * (1 << 20), b"last"]
    handle = Paced({body[:20] for body in quiet})
    async with running(broker, handle) as service, running(broker, handle):
        await publish_all(service.js, BUSY, 3000)
        for body in quiet:
            await queues.send(service.js, QUIET, io.BytesIO(body), {})
        await service.drained()
        assert max(handle.seen.index(body[:20]) for body in quiet) < 1500
        assert (len(handle.seen), len(set(handle.seen))) == (3003, 3003)
        assert await queues.backlog(service.js, "ingest") == 0
        await service.holds(1, INBOX.bucket_stream)


@in_a_loop
async def test_a_message_that_fails_while_overtaking_keeps_its_place(broker, monkeypatch):
    paced = Paced({b"bad"})

    def handle(delivery, bus):
        paced(delivery)
        if delivery.subject == QUIET:
            raise BadInput("no good")

    async with running(broker, handle) as service:
        await publish_all(service.js, BUSY, 600)
        await service.js.publish(QUIET, b"bad")
        await service.drained()
        assert (paced.seen.index(b"bad") < 600, len(await service.letters())) == (True, 1)


@in_a_loop
async def test_the_api_reads_a_quiet_repositorys_news_early_and_it_stays(broker, monkeypatch):
    follow = Paced({b"news"})
    async with running(broker, None, name="api", follow=follow) as service:
        await publish_all(service.js, "flakeproof.public.run.busy", 1000)
        await service.js.publish("flakeproof.public.verdict.quiet", b"news")
        await until(lambda: len(follow.seen) >= 1002)
        assert follow.seen.index(b"news") < 900
        assert await service.held(queues.PUBLIC.stream) == 1001


@in_a_loop
async def test_a_slow_repair_holds_back_neither_others_nor_quick_messages(broker, monkeypatch):
    done, go = [], threading.Event()

    def handle(delivery, bus):
        if delivery.subject == "flakeproof.internal.repair.busy":
            go.wait(120)
        done.append(delivery.subject.removeprefix("flakeproof.internal."))

    async with running(broker, handle, name="healer") as service:
        await publish_all(service.js, "flakeproof.internal.repair.busy", 100)
        others = ["order.busy", *["repair.many"] * 50, "repair.quiet"]
        for ending in others:
            await service.js.publish(f"flakeproof.internal.{ending}", b"")
        try:
            await until(lambda: sorted(done) == others)
        finally:
            go.set()
        await service.drained(queues.REPAIRS.stream)


@in_a_loop
async def test_a_job_that_another_worker_has_is_put_back(broker, monkeypatch):
    monkeypatch.setattr(consumer, "TAKEN_SECONDS", 0.01)
    tries = []

    def handle(delivery, bus):
        tries.append(1)
        if len(tries) < 8:
            raise Taken

    async with running(broker, handle) as service:
        await service.js.publish(SUBJECT, b"")
        await service.drained()
        assert (len(tries), await service.letters()) == (8, [])


@pytest.mark.parametrize("size", [100 << 10, 700 << 10], ids=["inline", "in the bucket"])
def test_a_repository_that_fills_the_inbox_leaves_room_for_others(broker, size):
    async def upload(js, room, subject):
        count = 0
        while place := await room.subject_for(subject, size):
            await queues.send(js, place, io.BytesIO(b"x" * size), {})
            count += 1
        return count * size / (16 << 20)

    async def fill():
        async with running(broker, print, name="scorer") as service:
            room = Room(service.js)
            return [await upload(service.js, room, subject) for subject in (BUSY, QUIET)]

    assert asyncio.run(fill()) == pytest.approx([1 / 2, 1 / 4], abs=0.06)


@in_a_loop
async def test_uploads_get_in_though_a_sender_over_nats_has_filled_the_inbox(broker, monkeypatch):
    body, seen = b"x" * (400 << 10), []
    async with running(broker, print, name="scorer") as service:
        js, room = service.js, Room(service.js)
        await store(js, QUIET, io.BytesIO(body), {}, room)
        with pytest.raises(APIError):
            while True:
                await js.publish(BUSY, body)
        await store(js, QUIET, io.BytesIO(body), {}, room)
        with pytest.raises(HTTPException) as refusal:
            await store(js, BUSY, io.BytesIO(body), {}, room)
        assert (refusal.value.status_code, refusal.value.headers) == (503, {"Retry-After": "5"})
        async with running(broker, lambda each, _: seen.append(each.subject)):
            await until(lambda: seen.count(QUIET) >= 2)
