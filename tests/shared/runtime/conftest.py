import pytest

from flakeproof_shared.runtime import consumer, handling, queues
from tests.support.processes import BareNats


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr(consumer, "RETRY_DELAYS", (0.2, 0.2))
    monkeypatch.setattr(queues, "ACK_WAIT_SECONDS", 2)
    monkeypatch.setattr(handling, "LONGEST_PAUSE", 0.1)
    server = BareNats(tmp_path)
    server.start()
    yield server
    server.stop()
