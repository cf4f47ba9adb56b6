"""Messages that are kept whole: logs, repairs, incidents, quarantine, odds, spend and advice."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Select, delete, func, insert, select, update

from flakeproof_api.read_model.paging import Listing, Paging
from flakeproof_api.read_model.store import Store, seconds
from flakeproof_api.views import DatedIncident, DatedRepair, Page
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.advice import AdviceGiven
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineProposed
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import IncidentObserved
from flakeproof_shared.times import DAY, moment

A = TypeVar("A", bound=Announcement)
T = TypeVar("T")


def keep(
    store: Store,
    message: Announcement,
    at: datetime,
    key: str | None = None,
    about: Iterable[str] = (),
    words: str = "",
) -> bool:
    """Unless a revision as high is kept under its key. With no key, only a copy is dropped."""
    body, revision = message.model_dump_json(), getattr(message, "revision", 1)
    which = {"repo": message.repo, "kind": message.KIND, "key": key or digest(body)}
    known = store.scalar(select(store.notes.c.revision).filter_by(**which))
    if known is not None and known >= revision:
        return False
    times = dict.fromkeys(("at", "received"), seconds(at))
    store.put(store.notes, which, **times, revision=revision, words=words, body=body)
    store.execute(delete(store.links).filter_by(**which))
    if links := [{**which, "about": each} for each in set(about)]:
        store.execute(insert(store.links), links)
    return True


def keep_incident(store: Store, incident: IncidentObserved, received: datetime) -> None:
    words = " ".join([incident.verdict, incident.category, incident.message, *incident.runs])
    if keep(
        store, incident, received, incident.incident_id, incident.runs, words * (incident.tests > 0)
    ):
        _date_incident(store, incident.repo, incident.incident_id)


def keep_quarantine(store: Store, page: QuarantineProposed, received: datetime) -> None:
    keep(store, page, received, f"{page.revision} {page.page}")
    if whole := _whole_quarantine(store, page.repo):
        older = delete(store.notes).filter_by(repo=page.repo, kind=page.KIND)
        store.execute(older.where(store.notes.c.revision < whole[0].revision))


def keep_advice(store: Store, advice: AdviceGiven, received: datetime) -> None:
    """An answer to a request is kept for a day."""
    keep(
        store, advice, received, advice.request_id or advice.question, words=advice.request_id or ""
    )
    answers = delete(store.notes).filter_by(repo=advice.repo, kind=advice.KIND)
    store.execute(
        answers.where(store.notes.c.words != "", store.notes.c.at < seconds(received) - DAY)
    )


def date_incidents_of(store: Store, repo: str, run_ids: Collection[str]) -> None:
    linked = select(store.links.c.key).filter_by(repo=repo, kind=IncidentObserved.KIND).distinct()
    for row in store.among(linked, store.links.c.about, run_ids):
        _date_incident(store, repo, row.key)


def logs_of(store: Store, repo: str, run_ids: Collection[str]) -> list[LogJudged]:
    which, notes = {"repo": repo, "kind": LogJudged.KIND}, store.notes.c
    linked = select(store.links.c.key).filter_by(**which)
    keys = [row.key for row in store.among(linked, store.links.c.about, run_ids)]
    rows = store.among(select(notes.body).filter_by(**which).order_by(notes.key), notes.key, keys)
    return [LogJudged.parse(row.body) for row in rows]


def _date_incident(store: Store, repo: str, key: str) -> None:
    if last := _span(store, repo, key)[1]:
        incident = update(store.notes).filter_by(repo=repo, kind=IncidentObserved.KIND, key=key)
        store.execute(incident, {"at": seconds(last)})


def _span(store: Store, repo: str, key: str) -> list[datetime | None]:
    runs, links = store.runs, store.links
    its_runs = select(links.c.about).filter_by(key=key)
    times = select(func.min(runs.c.started), func.max(runs.c.started))
    (row,) = store.all(times.where(runs.c.repo == repo, runs.c.run_id.in_(its_runs)))
    return [None if time is None else moment(time) for time in row]


def one(store: Store, repo: str, model: type[A], key: str) -> A | None:
    body = store.scalar(select(store.notes.c.body).filter_by(repo=repo, kind=model.KIND, key=key))
    return model.parse(body) if body else None


def about(store: Store, repo: str, model: type[A], subject: str | None = None) -> list[A]:
    rows = store.all(_of_kind(store, repo, model, subject).order_by(store.notes.c.key))
    return [model.parse(row.body) for row in rows]


def page_of(store: Store, repo: str, model: type[A], paging: Paging) -> Page[A]:
    return _page(store, _of_kind(store, repo, model), lambda row: model.parse(row.body), paging)


def quarantine(store: Store, repo: str) -> list[QuarantineEntry]:
    return [entry for page in _whole_quarantine(store, repo) for entry in page.entries]


def repairs(store: Store, repo: str, paging: Paging, test_id: str | None) -> Page[DatedRepair]:
    def view(row: Any) -> DatedRepair:
        return DatedRepair(**vars(RepairFinished.parse(row.body)), at=moment(row.at))

    return _page(store, _of_kind(store, repo, RepairFinished, test_id), view, paging)


def incidents(
    store: Store,
    repo: str,
    paging: Paging,
    run_id: str | None = None,
    words: str | None = None,
    incident_id: str | None = None,
) -> Page[DatedIncident]:
    """One that was withdrawn has no words, and is left out."""

    def view(row: Any) -> DatedIncident:
        first, last = _span(store, repo, row.key)
        incident = IncidentObserved.parse(row.body).model_dump(
            exclude={"repo", "version", "revision"}
        )
        return DatedIncident(**incident, first_seen=first, last_seen=last)

    text = store.notes.c.words
    query = _of_kind(store, repo, IncidentObserved, run_id).where(text != "")
    query = query.where(*(text.icontains(word, autoescape=True) for word in (words or "").split()))
    return _page(store, query.filter_by(key=incident_id) if incident_id else query, view, paging)


def _whole_quarantine(store: Store, repo: str) -> list[QuarantineProposed]:
    """The pages of the highest revision of which all have come."""
    revisions: dict[int, list[QuarantineProposed]] = {}
    for page in sorted(about(store, repo, QuarantineProposed), key=lambda page: page.page):
        revisions.setdefault(page.revision, []).append(page)
    whole = [number for number, pages in revisions.items() if len(pages) == pages[0].pages]
    return revisions[max(whole)] if whole else []


def _of_kind(
    store: Store, repo: str, model: type[Announcement], subject: str | None = None
) -> Select[*tuple[Any, ...]]:
    which = {"repo": repo, "kind": model.KIND}
    query = select(store.notes).filter_by(**which)
    if subject is None:
        return query
    linked = select(store.links.c.key).filter_by(**which, about=subject)
    return query.where(store.notes.c.key.in_(linked))


def _page(
    store: Store, query: Select[*tuple[Any, ...]], view: Callable[[Any], T], paging: Paging
) -> Page[T]:
    return Listing(store, query, view).newest_first(paging, store.notes.c.at, store.notes.c.id)
