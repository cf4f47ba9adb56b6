"""The scorer service."""

import time

from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import open_store
from flakeproof_shared import subjects
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.feedback import FEEDBACK, Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_MESSAGES: dict[str, type[RunRecorded | Feedback]] = {RunRecorded.PREFIX: RunRecorded, **FEEDBACK}
# Behind a backlog, runs are only stored, and judged together every few seconds.
_BACKLOG = 5
_BATCH_SECONDS = 4


def build(settings: Settings, bus: Bus) -> Service:
    database = open_store(settings)
    scoring = Scoring(database, settings)
    judged_at = 0.0

    def judge() -> None:
        nonlocal judged_at
        scoring.judge(time.time())
        send_outbox(database, bus.send)
        judged_at = time.monotonic()

    def handle(delivery: Delivery) -> None:
        model = _MESSAGES.get(delivery.subject.rpartition(".")[0])
        if model is None:
            raise BadInput("the subject names no kind of feedback")
        message = model.parse(delivery.body.read())
        if message.subject != delivery.subject:
            raise BadInput("the subject and `repo` name different repositories")
        message = redacted(message, bus)
        # Passed on first: a crash before it is stored repeats that, and never loses it.
        if isinstance(message, RunRecorded) and scoring.is_new(message):
            onward = subjects.for_repo(subjects.KEPT, message.repo)
            bus.send(onward, message.model_dump_json().encode())
        scoring.store(message)
        if delivery.waiting < _BACKLOG or time.monotonic() > judged_at + _BATCH_SECONDS:
            judge()

    return Service(handle, sweep=judge)
