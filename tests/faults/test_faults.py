"""The short fault run. `python -m tests.faults` is the long one."""

import tempfile
from pathlib import Path

from tests.faults import injection
from tests.faults.engines import ProxiedEngine
from tests.faults.trial import Plan, World

# Only waits are shortened.
SHORT = Plan(
    injection.SHORT,
    runs={"jira": 30, "github": 16},
    tests=60,
    outage=1,
    quiet_seconds=3,
    one_by_one=False,
    constants={
        "flakeproof_shared.runtime.queues.ACK_WAIT_SECONDS": 4,
        "flakeproof_shared.runtime.sweeping.SWEEP_SECONDS": 1,
        "flakeproof_shared.runtime.consumer.TAKEN_SECONDS": 2,
        "flakeproof_dispatcher.sending.courier.IN_FLIGHT_SECONDS": 10,
    },
)


def test_replicas_under_every_fault_end_as_an_undisturbed_run(tmp_path, postgres, docker_image):
    with tempfile.TemporaryDirectory() as short_path:  # A socket's path holds 107 bytes.
        engine = ProxiedEngine(Path(short_path))
        findings = World(tmp_path, 1, SHORT, postgres, engine, docker_image).run()
    assert findings.problems == []
    assert all(findings.counts.values()), findings.counts
