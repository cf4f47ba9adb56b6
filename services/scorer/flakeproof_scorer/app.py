"""The scorer service."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import scipy.special  # noqa: F401  Loaded now, so that the first verdict does not wait for it.

from flakeproof_scorer.pace import Pace
from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import due_repos, open_store
from flakeproof_shared import subjects
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.feedback import FEEDBACK, Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id
from flakeproof_shared.runtime.queues import INBOXES
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_MESSAGES: dict[str, type[RunRecorded | Feedback]] = {RunRecorded.PREFIX: RunRecorded, **FEEDBACK}
_SWEEP_SECONDS = 4
_PEEK_SECONDS = 0.1


class _Batch(Record):
    messages: list[RunRecorded | Feedback]


def build(settings: Settings, bus: Bus) -> Service:
    scorer = _Scorer(settings, bus)
    return Service(handle_all=scorer.handle_all, sweep=scorer.sweep, due=lambda: scorer.pace.due)


class _Scorer:
    def __init__(self, settings: Settings, bus: Bus) -> None:
        self.bus, self.database = bus, open_store(settings)
        self.scoring, self.pace = Scoring(self.database, settings), Pace()
        self._last_cause: dict[str, str] = {}
        self._swept_at = -math.inf

    def handle_all(self, deliveries: Sequence[Delivery]) -> None:
        batch = redacted(_Batch(messages=[_message_in(each) for each in deliveries]), self.bus)
        by_repo: dict[str, list[RunRecorded | Feedback]] = defaultdict(list)
        for delivery, message in zip(deliveries, batch.messages, strict=True):
            by_repo[message.repo].append(message)
            self._last_cause[message.repo] = delivery.correlation_id
        backlog = deliveries[-1].waiting > 0
        for repo, messages in by_repo.items():
            self._store(repo, messages)
            self.pace.heard(repo, time.monotonic(), len(messages), backlog)
        # The last message stays in hand until all is judged, so an empty inbox means just that.
        # Any later message takes that duty over.
        if not backlog and self._judge_until_more_comes():
            self._look_for_due()
            if self._judge_until_more_comes():
                self._send()

    def sweep(self) -> None:
        if time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            self._look_for_due()
            self.scoring.memory.forget_idle()
            self._send()
        self._judge_next()

    def _store(self, repo: str, messages: list[RunRecorded | Feedback]) -> None:
        correlation_id.set(self._last_cause[repo])
        # Passed on first: a crash before it is stored repeats that, and never loses it.
        new = self.scoring.new_among(repo, [m for m in messages if isinstance(m, RunRecorded)])
        onward = subjects.for_repo(subjects.KEPT, repo)
        self.bus.send_all((onward, part.as_bytes()) for part in new)
        self.scoring.store(*messages)

    def _judge_until_more_comes(self) -> bool:
        """Whether all was judged first."""
        self._judge_next()
        while self.pace.due < math.inf:
            if self.bus.stop.wait(min(self.pace.due - time.monotonic(), _PEEK_SECONDS)):
                return False
            inbox = partial(self.bus.js.consumer_info, INBOXES["scorer"].stream, "scorer")
            if self.bus.call(inbox).num_pending:
                return False
            self._judge_next()
        return True

    def _judge_next(self) -> None:
        """One repository at a time, so that messages and other repositories get their turn."""
        if repo := self.pace.next(began := time.monotonic()):
            correlation_id.set(self._last_cause.pop(repo, ""))
            judged = self.scoring.judge_one(repo, time.time(), self._send)
            self.pace.judged(repo, began, time.monotonic(), failed=not judged)
            self._send()

    def _look_for_due(self) -> None:
        self.pace.found_due(due_repos(self.database, time.time()), time.monotonic())

    def _send(self) -> None:
        send_outbox(self.database, self.bus.send_all)


def _message_in(delivery: Delivery) -> RunRecorded | Feedback:
    model = _MESSAGES.get(delivery.subject.rpartition(".")[0])
    if model is None:
        raise BadInput("the subject names no kind of feedback")
    message = model.parse(delivery.body.read())
    if message.subject != delivery.subject:
        raise BadInput("the subject and `repo` name different repositories")
    return message
