import io
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from flakeproof_ingest.app import RESULTS_READ, build
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.runtime.service import Delivery
from flakeproof_shared.settings import Settings

WHOLE = b'<testsuite><testcase name="t"/></testsuite>'


def test_a_damaged_upload_in_a_batch_is_reported_and_no_result_counts_twice():
    sent = []
    bus = SimpleNamespace(publish=lambda names: None, send_all=sent.extend)
    handle_all, counted = build(Settings(), bus).handle_all, RESULTS_READ._value.get()

    def upload(run_id, body):
        headers, now = {"run_id": run_id}, datetime.now(UTC)
        return Delivery("flakeproof.in.report.shop", headers, io.BytesIO(body), now, 0)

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
