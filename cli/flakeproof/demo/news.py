"""Listens to the public subjects, as ops would, until the pipeline has nothing left to do."""

import asyncio
from dataclasses import dataclass, field

from nats.js import JetStreamContext

from flakeproof.connection import nats_of
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import (
    IncidentObserved,
    Standing,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.runtime.queues import PUBLIC, WORK, backlog
from flakeproof_shared.settings import Settings


@dataclass
class News:
    """The last word on each run, test and incident."""

    verdicts: dict[str, VerdictIssued] = field(default_factory=dict)
    tests: dict[str, Standing] = field(default_factory=dict)
    incidents: dict[str, IncidentObserved] = field(default_factory=dict)
    repairs: list[RepairFinished] = field(default_factory=list)


async def idle(js: JetStreamContext) -> None:
    """A message leaves an inbox only after its outputs are stored, and inboxes are listed in the
    order of the flow. So once each in turn is found empty, all that was sent has come out,
    and the API then has only to read it."""
    for inbox in WORK:
        while (await js.stream_info(inbox.stream)).state.messages:
            await asyncio.sleep(0.05)
    while await backlog(js, "api"):
        await asyncio.sleep(0.05)


async def all_news(settings: Settings, seconds: float) -> News:
    news = News()
    async with nats_of(settings) as client, asyncio.timeout(seconds):
        js = client.jetstream()
        await idle(js)
        for sequence in range(1, (await js.stream_info(PUBLIC.stream)).state.last_seq + 1):
            stored = await js.get_msg(PUBLIC.stream, sequence)
            match KINDS[str(stored.subject).split(".")[2]].parse(stored.data or b""):
                case VerdictIssued() as verdict:
                    news.verdicts[verdict.run_id] = verdict
                case StatusesChanged() as statuses:
                    news.tests.update((test.test_id, test) for test in statuses.tests)
                case IncidentObserved() as incident:
                    news.incidents[incident.incident_id] = incident
                case RepairFinished() as repair:
                    news.repairs.append(repair)
    return news
