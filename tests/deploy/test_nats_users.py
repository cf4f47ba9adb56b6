"""What each user can do, on the real nats-server of `up`."""

import asyncio
import json
from contextlib import asynccontextmanager

import nats
import pytest
from nats.js.errors import APIError

from flakeproof.following import follow
from flakeproof.stack import SERVICES
from flakeproof_shared.private_files import read_private
from flakeproof_shared.runtime.queues import INBOXES, PUBLIC

INGEST = INBOXES["ingest"]
BUCKET = f"OBJ_{INGEST.bucket}"
ADDRESS = "kim.lee@example.org"
EVENT = json.dumps({"run_id": "1", "name": "test_a", "outcome": "failed", "message": ADDRESS})
NEITHER = [
    "flakeproof.public.verdict.forged",
    "flakeproof.internal.outbound.verdict.forged",
    "flakeproof.feedback.review.forged",
    "flakeproof.feedback.correction.forged",
    "flakeproof.redact",
    "$JS.API.STREAM.LIST",
    "$JS.API.STREAM.CREATE.COPY",
    *(f"$JS.API.STREAM.{verb}.{PUBLIC.stream}" for verb in ("UPDATE", "PURGE", "DELETE")),
    *(f"$JS.API.{verb}.{INGEST.stream}" for verb in ("STREAM.MSG.GET", "STREAM.SNAPSHOT")),
    *(f"$JS.API.{verb}.{BUCKET}" for verb in ("DIRECT.GET", "CONSUMER.CREATE")),
    *(f"$JS.API.STREAM.{verb}.{BUCKET}" for verb in ("INFO", "MSG.GET", "PURGE")),
    *(f"$O.{INGEST.bucket}.{part}.name" for part in "CM"),
    f"$JS.API.CONSUMER.CREATE.{PUBLIC.stream}",
    f"$JS.API.CONSUMER.MSG.NEXT.{PUBLIC.stream}.api",
    f"$JS.ACK.{PUBLIC.stream}.api.1.1.1.1.1",
]
RAW = [">", "flakeproof.>", "flakeproof.in.>", "flakeproof.internal.>", "$O.>", "$JS.>"]


@asynccontextmanager
async def signed_in(server, user):
    password = read_private(server.data_dir / "secrets.json")[f"{user}_password"]
    address = server.connection["nats_url"].rpartition("@")[2]
    refusals = []

    async def note(error):
        refusals.append(str(error))

    client = await nats.connect(f"nats://{user}:{password}@{address}", error_cb=note)

    async def is_refused(attempt):
        refusals.clear()
        await attempt
        for _ in range(2):  # The first ping can overtake what the client has buffered.
            await client.flush(60)
        return any("permissions violation" in each for each in refusals)

    client.is_refused = is_refused
    try:
        yield client
    finally:
        await client.close()


def test_ci_sends_results_and_a_report_and_ops_replays_the_verdicts(server):
    case = f"<testcase name='test_b'><failure message='{ADDRESS}'/></testcase>"
    report = f"<testsuite>{case}</testsuite>".encode() + b" " * (7 << 20)

    async def main():
        async with signed_in(server, "ci") as ci, signed_in(server, "ops") as ops:
            live = await ops.subscribe("flakeproof.public.verdict.by-ci")
            await ops.flush()
            js = ci.jetstream(timeout=60)
            stored = await js.publish("flakeproof.in.results.by-ci", EVENT.encode())
            assert stored.stream == INGEST.stream
            await js.publish("flakeproof.in.report.by-ci", report, headers={"run_id": "2"})
            assert json.loads((await live.next_msg(120)).data)["run_id"] in ("1", "2")
            runs = set()
            async with asyncio.timeout(120):
                async for message in follow(ops, "flakeproof.public.verdict.by-ci", after=0):
                    assert b"<EMAIL_ADDRESS:" in message.data
                    runs.add(json.loads(message.data)["run_id"])
                    if runs == {"1", "2"}:
                        break

    asyncio.run(main())


@pytest.mark.parametrize(
    ("user", "publishing", "subscribing"),
    [
        ("ci", [f"$JS.API.STREAM.MSG.GET.{PUBLIC.stream}"], ["flakeproof.public.>"]),
        ("ops", ["flakeproof.in.results.shop"], []),
    ],
)
def test_outsiders_are_refused_all_else(server, user, publishing, subscribing):
    async def main():
        async with signed_in(server, user) as client:
            for subject in (*NEITHER, *publishing):
                assert await client.is_refused(client.publish(subject, b"{}")), subject
            for subject in (*RAW, *subscribing):
                assert await client.is_refused(client.subscribe(subject)), subject

    asyncio.run(main())


def test_ci_cannot_empty_the_inbox(server):
    async def main():
        async with signed_in(server, "ci") as ci:
            with pytest.raises(APIError, match="rollup not permitted"):
                await ci.jetstream(timeout=60).publish(
                    "flakeproof.in.results.rolled", EVENT.encode(), headers={"Nats-Rollup": "all"}
                )

    asyncio.run(main())


def test_inboxes_and_reply_subjects_do_not_cross_accounts(server):
    async def main():
        async with (
            signed_in(server, "admin") as admin,
            signed_in(server, "ci") as ci,
            signed_in(server, "ops") as ops,
        ):
            forged = await admin.subscribe("flakeproof.*.*.aimed")
            inboxes = [await each.subscribe("_INBOX.>") for each in (ci, ops)]
            await asyncio.gather(*(each.flush() for each in (admin, ci, ops)))
            request = json.dumps({"texts": [ADDRESS]}).encode()
            assert b"<EMAIL" in (await admin.request("flakeproof.redact", request, 60)).data
            await asyncio.gather(ci.flush(), ops.flush())
            assert [each.pending_msgs for each in inboxes] == [0, 0]

            asked = [
                (ci, "flakeproof.in.results.aiming", EVENT.encode()),
                (ops, f"$JS.API.STREAM.INFO.{PUBLIC.stream}", b""),
            ]
            for client, subject, body in asked:
                for target in ("public.verdict", "feedback.review"):
                    await client.publish(subject, body, reply=f"flakeproof.{target}.aimed")
                await client.request(subject, body, 60)
            await admin.flush()
            assert forged.pending_msgs == 0

    asyncio.run(main())
    assert server.public("verdict", "aimed") == []


def test_inside_each_guarded_subject_has_one_publisher(server):
    guarded = {"public": "pii_gate", "feedback.review": "api", "feedback.quarantine": "dispatcher"}

    async def main():
        for user in (*SERVICES, "admin"):
            async with signed_in(server, user) as client:
                for prefix in (prefix for prefix, sole in guarded.items() if sole != user):
                    attempt = client.publish(f"flakeproof.{prefix}.verdict.forged", b"{}")
                    assert await client.is_refused(attempt), (user, prefix)

    asyncio.run(main())
