"""The faults. Each strikes while reports are being uploaded, and then ends."""

import signal
import threading
import time
from functools import partial

from nats.js.errors import APIError

from flakeproof.stack import SERVICES
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.runtime import queues
from tests.faults.fleet import PATIENCE
from tests.support.processes import eventually

MALFORMED = {
    "flakeproof.in.results.jira": b"{not json",
    "flakeproof.in.report.github": b"\x00\xff<testsuite",
    "flakeproof.in.nonsense": b"",
    "flakeproof.internal.run.jira": b'{"repo": "jira"}',
    "flakeproof.internal.scored.jira": b"[]",
    "flakeproof.internal.kept.jira": b"null",
    "flakeproof.internal.order.shop": b"{}",
    "flakeproof.internal.outbound.verdict.jira": b'{"version": 99}',
}


def kill(services, world):
    for service in world.rng.sample(services, len(services)):
        world.fleet.kill(service)
        time.sleep(world.rng.uniform(0, 0.2))
    world.fleet.wait_until_ready()


def restart_nats(how, world):
    world.cluster.stop(how=how)
    time.sleep(world.outage)
    world.cluster.start()


def kill_leader(stream, world):
    """The other two must carry on without it."""
    world.cluster.stop(leader := world.cluster.leader_of(stream))
    world.prove_working()
    world.cluster.start(leader)


def drop_connections(world):
    for _ in range(3):
        world.postgres.drop_connections(world.database)
        time.sleep(world.rng.uniform(0.1, 0.4))
    with world.postgres.away(world.database):
        time.sleep(world.outage)


def crash_database(world):
    world.postgres.stop(signal.SIGQUIT)
    time.sleep(world.outage)
    world.postgres.start()


def fill_inbox(world):
    fleet, bulk, (first, second) = world.fleet, list(world.bulk), world.quiet
    fleet.held.add("ingest")
    fleet.kill("ingest")
    while (answer := fleet.offer(bulk[0])) is None or "its share" not in answer.text:
        del bulk[: bool(answer)]
    fleet.upload(first)

    async def fill(js):
        """Over NATS, a sender is held only to the size of the stream."""
        while True:
            headers = RunDetails.from_fields(bulk[0].details).as_headers()
            try:
                await js.publish("flakeproof.in.report.bulk", bulk[0].body, headers=headers)
            except APIError as error:
                if "maximum bytes" in str(error):
                    return
                raise
            del bulk[0]

    world.cluster.ask(fill)
    assert not fleet.offer(bulk[0])
    fleet.upload(second)
    fleet.held.clear()
    for upload in bulk:
        fleet.upload(upload)


def stop_docker(world):
    for upload in world.flake:
        world.fleet.upload(upload)
    eventually(lambda: "running" in world.engine.containers(), PATIENCE)
    world.engine.stop()
    time.sleep(world.outage)
    world.engine.start()


def send_malformed(world):
    for subject, body in MALFORMED.items():
        world.cluster.ask(lambda js, subject=subject, body=body: js.publish(subject, body))


def kill_dispatcher_as_it_sends(world):
    """After each outside service has done what was asked, and before its answer comes."""
    struck = []
    for api, ending in ((world.jira, "/issue"), (world.github, "/pulls"), (world.slack, "Message")):
        struck.append(event := threading.Event())
        api.fail("POST", ending, lambda done=event.set: (world.fleet.kill("dispatcher"), done()))
    return struck


_LEADER = "SIGKILL the leader of"
_COMMON = {
    "Drop PostgreSQL's connections, then refuse new ones": drop_connections,
    "Stop Docker in mid-repair": stop_docker,
    "Malformed messages to each stage": send_malformed,
    "Restart all three NATS servers": partial(restart_nats, signal.SIGTERM),
    f"{_LEADER} the scorer's stream": partial(kill_leader, queues.INBOXES["scorer"].stream),
}
_FILL = {"Fill the ingest service's stream": fill_inbox}
# Filling is last: a server of a 2.9 cluster miscounts if it restarts soon after a refusal.
SHORT = {**_COMMON, "SIGKILL every service": partial(kill, SERVICES), **_FILL}
LONG = {
    **_COMMON,
    **_FILL,
    **{f"SIGKILL both replicas of `{name}`": partial(kill, [name]) for name in SERVICES},
    "SIGKILL all three NATS servers": partial(restart_nats, signal.SIGKILL),
    f"{_LEADER} the ingest service's stream": partial(kill_leader, queues.INBOXES["ingest"].stream),
    f"{_LEADER} the public stream": partial(kill_leader, queues.PUBLIC.stream),
    "Crash PostgreSQL": crash_database,
}
