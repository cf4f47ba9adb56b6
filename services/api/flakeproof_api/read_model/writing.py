"""Notes each public message. It may come twice, late or out of order: the result is the same."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import insert, select

from flakeproof_api.read_model import actions, notes
from flakeproof_api.read_model.run_writing import note_run
from flakeproof_api.read_model.store import Store
from flakeproof_shared.database import batches
from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.messages.advice import AdviceGiven, NamedTest, ResultsRecorded, TestsNamed
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineProposed
from flakeproof_shared.messages.repairs import OddsChanged, RepairFinished
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import (
    FailureVerdict,
    IncidentObserved,
    RunCounted,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.vocabulary import Status

WORST_FIRST: tuple[Status, ...] = ("broken", "flaky", "suspect", "healthy")
PLACES_A_STATUS = 100_000
_NO_IMAGES = dict.fromkeys(("before", "after", "difference"))


def note(store: Store, message: Announcement, received: datetime) -> None:
    match message:
        case VerdictIssued():
            _name(store, message.repo, message.failures)
            note_run(store, message, received)
        case RunCounted() | ResultsRecorded() | LogJudged():
            note_run(store, message, received)
        case TestsNamed():
            _name(store, message.repo, message.tests)
        case StatusesChanged():
            _note_statuses(store, message)
        case IncidentObserved():
            notes.keep_incident(store, message, received)
        case QuarantineProposed():
            notes.keep_quarantine(store, message, received)
        case AdviceGiven():
            notes.keep_advice(store, message, received)
        case RepairFinished():
            # The images are kept once, in the action that proposes them.
            baselines = [each.model_copy(update=_NO_IMAGES) for each in message.baselines]
            repair = message.model_copy(update={"baselines": baselines})
            notes.keep(store, repair, received, about=[message.test_id])
        case OddsChanged():
            notes.keep(store, message, received, f"{message.model} {message.cause} {message.error}")
        case SpendChanged():
            notes.keep(store, message, message.day, str(message.day.date()))
        case ActionChanged():
            actions.note(store, message)
    key = {"repo": message.repo}
    known = store.first(store.repositories, **key)
    store.put(store.repositories, key, changes=known.changes + 1 if known else 1)


def _place(status: Status, probability: float) -> int:
    """Its place in a list of tests: by status, and then the likeliest to flake first."""
    return WORST_FIRST.index(status) * PLACES_A_STATUS + round((1 - probability) * 10_000)


def _name(store: Store, repo: str, tests: Iterable[NamedTest | FailureVerdict]) -> None:
    names, table = {test.test_id: test.name for test in tests}, store.tests
    blank = {"repo": repo, "status": "healthy", "standing": "", "revision": 0}
    for batch in batches(names):
        known = select(table.c.test_id).where(table.c.repo == repo, table.c.test_id.in_(batch))
        if new := set(batch) - {row.test_id for row in store.all(known)}:
            rows = [{"test_id": test_id, "name": names[test_id]} for test_id in sorted(new)]
            store.execute(insert(table).values(**blank, place=_place("healthy", 0)), rows)


def _note_statuses(store: Store, message: StatusesChanged) -> None:
    for test in message.tests:
        key = {"repo": message.repo, "test_id": test.test_id}
        known = store.first(store.tests, **key)
        if known is None or known.revision < message.revision:
            store.put(
                store.tests,
                key,
                name=test.name,
                status=test.status,
                standing=test.model_dump_json(),
                revision=message.revision,
                place=_place(test.status, test.flake_probability),
            )
