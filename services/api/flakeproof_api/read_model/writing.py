"""Notes each public message. It may come twice, late or out of order: the result is the same."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select, update

from flakeproof_api.read_model import actions, notes
from flakeproof_api.read_model.run_writing import OfRun, note_runs
from flakeproof_api.read_model.store import INDEXED_CHARS, Store, seconds
from flakeproof_shared.database import batches
from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.messages.advice import AdviceGiven, TestsNamed
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineProposed
from flakeproof_shared.messages.repairs import OddsChanged, RepairFinished
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import (
    IncidentObserved,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.times import DAY
from flakeproof_shared.vocabulary import Status

WORST_FIRST: tuple[Status, ...] = ("broken", "flaky", "suspect", "healthy")
PLACES_A_STATUS = 100_000
_TEST = "repo test_id name initials status standing revision place day"
_NO_IMAGES = dict.fromkeys(("before", "after", "difference"))


def note(store: Store, repo: str, messages: Iterable[tuple[Announcement, datetime]]) -> None:
    """Each comes with the time at which it was received. Many cost little more than one."""
    of_runs: list[tuple[OfRun, datetime]] = []
    names: dict[str, str] = {}
    day = 0
    for message, received in messages:
        day = max(day, seconds(received) // DAY)
        if isinstance(message, OfRun):
            of_runs.append((message, received))
        if isinstance(message, VerdictIssued | TestsNamed):
            names.update({test.test_id: test.name for test in getattr(message, message.LIST)})
        else:
            _keep(store, message, received)
    _name(store, repo, names, day)
    if of_runs:
        note_runs(store, repo, of_runs)
    changes = store.scalar(select(store.repositories.c.changes).filter_by(repo=repo)) or 0
    store.insert(store.repositories, "repo changes", [(repo, changes + 1)], key="repo")


def _keep(store: Store, message: Announcement, received: datetime) -> None:
    match message:
        case LogJudged():
            notes.keep(store, message, received, about=[message.run_id])
        case StatusesChanged():
            _note_statuses(store, message, seconds(received) // DAY)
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


def _place(status: Status, probability: float) -> int:
    """Its place in a list of tests: by status, and then the likeliest to flake first."""
    return WORST_FIRST.index(status) * PLACES_A_STATUS + round((1 - probability) * 10_000)


def _name(store: Store, repo: str, names: dict[str, str], day: int) -> None:
    """`day` is the last on which a test was heard of."""
    table = store.tests.c
    known = select(table.test_id, table.day).where(table.repo == repo)
    days = {row.test_id: row.day for row in store.among(known, table.test_id, names)}
    for batch in batches(test_id for test_id, last in days.items() if last < day):
        heard_of = update(store.tests).where(table.repo == repo, table.test_id.in_(batch))
        store.execute(heard_of, {"day": day})
    blank = "healthy", "", 0, _place("healthy", 0), day
    new = sorted(names.keys() - days.keys())
    store.insert(
        store.tests, _TEST, [(repo, i, names[i], names[i][:INDEXED_CHARS], *blank) for i in new]
    )


def _note_statuses(store: Store, message: StatusesChanged, day: int) -> None:
    rows = {
        test.test_id: (
            *(message.repo, test.test_id, test.name, test.name[:INDEXED_CHARS]),
            *(test.status, test.model_dump_json()),
            *(message.revision, _place(test.status, test.flake_probability), day),
        )
        for test in message.tests
    }
    is_newer = "excluded.revision > tests.revision"
    store.insert(store.tests, _TEST, rows.values(), key="repo test_id", only_if=is_newer)
