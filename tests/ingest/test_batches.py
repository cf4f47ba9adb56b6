import io
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from flakeproof_ingest import app
from flakeproof_ingest.app import RESULTS_READ, build
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import RunDetails, RunRecorded
from flakeproof_shared.runtime.service import Delivery
from flakeproof_shared.settings import Settings

WHOLE = b'<testsuite><testcase name="t"/></testsuite>'


def upload(run_id, body, kind="report"):
    headers, now = {"run_id": run_id}, datetime.now(UTC)
    return Delivery(f"flakeproof.in.{kind}.shop", headers, io.BytesIO(body), now, 0)


def test_a_damaged_upload_in_a_batch_is_reported_and_no_result_counts_twice():
    sent = []
    bus = SimpleNamespace(publish=lambda names: None, send_all=sent.extend)
    handle_all, counted = build(Settings(), bus).handle_all, RESULTS_READ._value.get()

    with pytest.raises(BadInput, match="truncated"):
        handle_all([upload("1", WHOLE), upload("2", WHOLE[:-3]), upload("3", WHOLE)])
    runs = [RunRecorded.parse(body) for _, body in sent]
    assert [(run.details.run_id, len(run.unreadable)) for run in runs] == [
        ("1", 0),
        ("2", 1),
        ("3", 0),
    ]
    handle_all([upload("1", WHOLE), upload("3", WHOLE)])
    assert RESULTS_READ._value.get() == counted + 2


def test_a_log_that_is_handled_twice_is_forwarded_as_the_same_message():
    sent = []
    bus = SimpleNamespace(forward=lambda to, body, headers: sent.append(headers), send_all=list)
    log = upload("1", b"one", "log")
    others = [replace(log, body=io.BytesIO(b"two")), replace(log, headers={"run_id": "2"})]
    for delivery in (log, log, *others):
        build(Settings(), bus).handle_all([delivery])
    assert sent[0] == sent[1]
    assert RunDetails.from_fields(sent[0]).timestamp == log.received
    assert len({headers["Nats-Msg-Id"] for headers in sent}) == 3


@pytest.mark.parametrize(("seconds", "handled"), [(-1, 1), (600, 3)])
def test_a_batch_ends_when_its_time_is_up(monkeypatch, seconds, handled):
    monkeypatch.setattr(app, "TURN_SECONDS", seconds)
    sent = []
    bus = SimpleNamespace(publish=lambda names: None, send_all=sent.extend)
    uploads = [upload(run_id, WHOLE) for run_id in "123"]
    assert build(Settings(), bus).handle_all(uploads) == len(sent) == handled
