"""The scorer service."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

from flakeproof_scorer.pace import Pace
from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import due_repos, open_store
from flakeproof_shared import subjects
from flakeproof_shared.database.outbox import outbox_batches
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.feedback import FEEDBACK, Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_MESSAGES: dict[str, type[RunRecorded | Feedback]] = {RunRecorded.PREFIX: RunRecorded, **FEEDBACK}
_LOOK_SECONDS = 4


class _Batch(Record):
    messages: list[RunRecorded | Feedback]


def build(settings: Settings, bus: Bus) -> Service:
    database = open_store(settings)
    scoring, pace = Scoring(database, settings), Pace()
    last_cause: dict[str, str] = {}
    looked_at = -math.inf

    def handle_all(deliveries: Sequence[Delivery]) -> None:
        batch = redacted(_Batch(messages=[_message_in(each) for each in deliveries]), bus)
        by_repo: dict[str, list[RunRecorded | Feedback]] = defaultdict(list)
        for delivery, message in zip(deliveries, batch.messages, strict=True):
            by_repo[message.repo].append(message)
            last_cause[message.repo] = delivery.correlation_id
        for repo, messages in by_repo.items():
            correlation_id.set(last_cause[repo])
            # Passed on first: a crash before it is stored repeats that, and never loses it.
            new = scoring.new_among(repo, [m for m in messages if isinstance(m, RunRecorded)])
            onward = subjects.for_repo(subjects.KEPT, repo)
            bus.send_all((onward, part.model_dump_json().encode()) for part in new)
            scoring.store(*messages)
            pace.heard(repo, time.monotonic(), more_to_come=deliveries[-1].waiting > 0)

    def sweep() -> None:
        """One repository at a time, so that messages and other repositories get their turn."""
        nonlocal looked_at
        began = time.monotonic()
        if began > looked_at + _LOOK_SECONDS:
            looked_at = began
            pace.found_due(due_repos(database, time.time()), began)
            scoring.memory.forget_idle()
        if repo := pace.next(began):
            correlation_id.set(last_cause.pop(repo, ""))
            scoring.judge(time.time(), [repo])
            pace.judged(repo, began, time.monotonic())
        for batch in outbox_batches(database):
            bus.send_all(batch)

    return Service(handle_all=handle_all, sweep=sweep, due=lambda: pace.due)


def _message_in(delivery: Delivery) -> RunRecorded | Feedback:
    model = _MESSAGES.get(delivery.subject.rpartition(".")[0])
    if model is None:
        raise BadInput("the subject names no kind of feedback")
    message = model.parse(delivery.body.read())
    if message.subject != delivery.subject:
        raise BadInput("the subject and `repo` name different repositories")
    return message
