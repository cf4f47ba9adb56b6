"""Questions about runs and their failures."""

import json
from typing import Any

from sqlalchemy import Select, case, func, select

from flakeproof_api.read_model import notes
from flakeproof_api.read_model.paging import Listing, Paging, given
from flakeproof_api.read_model.search import holds_words
from flakeproof_api.read_model.store import Store
from flakeproof_api.views import Failure, Job, Page, Repository, Run, RunDetail
from flakeproof_shared.identity import ID_BYTES
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.times import moment
from flakeproof_shared.vocabulary import GRAVEST_FIRST


def repositories(store: Store, repos: list[str] | None, paging: Paging) -> Page[Repository]:
    def view(row: Any) -> Repository:
        return Repository(repo=row.repo, last_run=None if row.last is None else moment(row.last))

    name = store.repositories.c.repo
    last = select(func.max(store.runs.c.started)).where(store.runs.c.repo == name)
    query = select(name, last.scalar_subquery().label("last"))
    query = query if repos is None else query.where(name.in_(repos))
    return Listing(store, query, view).ranked(paging, name)


def page(
    store: Store, repo: str, paging: Paging, commit: str | None = None, **wanted: str | None
) -> Page[Run]:
    runs = store.runs
    query = select(runs.c.body).filter_by(repo=repo, **given(**wanted))
    if commit:
        query = query.where(runs.c.commit.startswith(commit, autoescape=True))
    listing = Listing(store, query, lambda row: Run.parse(row.body))
    return listing.newest_first(paging, runs.c.started, runs.c.id)


def detail(store: Store, repo: str, run_id: str, paging: Paging) -> RunDetail | None:
    run, table = store.first(store.runs, repo=repo, run_id=run_id), store.failures
    if run is None:
        return None
    gravity = case({each: at for at, each in enumerate(GRAVEST_FIRST)}, value=table.c.verdict)
    listing = Listing(store, with_runs(store).where(table.c.run == run.id), failure_of)
    order = table.c.cleared, gravity, table.c.name, table.c.attempt, table.c.job, table.c.variant
    jobs = [
        Job(
            **{name: getattr(row, name) for name in ("job", "variant", "attempt", "tests")},
            failed=len(row.failed) // ID_BYTES,
            seconds=row.milliseconds / 1000,
        )
        for row in store.all(select(store.jobs).filter_by(run=run.id))
    ]
    return RunDetail(
        **vars(Run.parse(run.body)),
        failures=listing.ranked(paging, *order),
        jobs=sorted(jobs, key=lambda job: (job.attempt, job.job, job.variant)),
        logs=notes.about(store, repo, LogJudged, run_id),
        incidents=notes.incidents(store, repo, Paging(), run_id).items,
    )


def failures(
    store: Store,
    repo: str,
    paging: Paging,
    words: str | None = None,
    run_id: str | None = None,
    **wanted: str | None,
) -> Page[Failure]:
    table = store.failures
    filters = [table.c[name] == value for name, value in given(**wanted).items()]
    if run_id is None:
        filters.append(table.c.repo == repo)
    else:
        run = store.scalar(select(store.runs.c.id).filter_by(repo=repo, run_id=run_id))
        filters.append(table.c.run == (run or 0))
    if words is not None:
        filters.append(holds_words(table, words))
    listing = Listing(store, with_runs(store).where(*filters), failure_of)
    return listing.newest_first(paging, table.c.started, table.c.id)


def with_runs(store: Store) -> Select[*tuple[Any, ...]]:
    failures, runs = store.failures, store.runs
    return select(failures, runs.c.run_id, runs.c.branch).join(runs, runs.c.id == failures.c.run)


def failure_of(row: Any) -> Failure:
    return Failure(**row._asdict() | json.loads(row.rest) | {"started": moment(row.started)})
