import asyncio
import threading

import nats

from flakeproof_api import pulse
from flakeproof_shared import subjects
from flakeproof_shared.runtime.bus import Bus
from tests.support.processes import BareNats


def test_a_service_is_up_only_while_its_heartbeats_come(tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "SILENT_SECONDS", 3600)

    async def listen(url):
        client = await nats.connect(url)
        bus = Bus(client, threading.Event())
        listener = await asyncio.to_thread(pulse.Pulse, bus)
        await client.publish(f"{subjects.HEALTH}.scorer")
        await client.drain()
        early = await listener.health()
        monkeypatch.setattr(pulse, "SILENT_SECONDS", -1)
        return early, await listener.health()

    server = BareNats(str(tmp_path))
    server.start()
    try:
        early, late = asyncio.run(listen(server.url))
    finally:
        server.stop()
    states = {each.service: each.state for each in early.services}
    assert (states["scorer"], states["ingest"]) == ("up", "unknown")
    assert (early.healthy, early.nats) == (False, False)
    assert {each.state for each in late.services} == {"silent"}
