"""A person's word on a verdict or a fix, sent over NATS."""

import asyncio
import io
import re

from flakeproof.connection import nats_of
from flakeproof.names import pick
from flakeproof_shared import subjects
from flakeproof_shared.messages.feedback import Feedback
from flakeproof_shared.messages.verdicts import FailureVerdict, VerdictIssued
from flakeproof_shared.runtime import queues
from flakeproof_shared.settings import Settings


def failed_test_id(wanted: str, repo: str, settings: Settings, run_id: str | None = None) -> str:
    """An id is taken on trust, since its failures may be older than the verdicts that are kept."""
    if re.fullmatch("[0-9a-f]{16}", wanted):
        return wanted
    failures = asyncio.run(_recent_failures(repo, settings, run_id))
    which = f"the failures of run {run_id}" if run_id else "the recent failures"
    return pick(wanted, failures, f"{which} of {repo}").test_id


def send(feedback: Feedback, settings: Settings) -> None:
    async def publish() -> None:
        async with nats_of(settings) as client:
            body = io.BytesIO(feedback.model_dump_json().encode())
            await queues.send(client.jetstream(), feedback.subject, body, {})

    asyncio.run(publish())


async def _recent_failures(
    repo: str, settings: Settings, run_id: str | None
) -> list[FailureVerdict]:
    subject = subjects.for_repo(f"{subjects.PUBLIC}.{VerdictIssued.KIND}", repo)
    failures: dict[str, FailureVerdict] = {}
    async with nats_of(settings) as client:
        kept = await client.jetstream().pull_subscribe(subject, stream=queues.PUBLIC.stream)
        for _ in range((await kept.consumer_info()).num_pending or 0):
            (message,) = await kept.fetch()
            await message.ack()
            verdict = VerdictIssued.parse(message.data)
            if run_id in (None, verdict.run_id):
                failures.update((each.test_id, each) for each in verdict.failures)
    return list(failures.values())
