"""The advisor service."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from sqlalchemy import select

from flakeproof_advisor.answers import answer
from flakeproof_advisor.history import History
from flakeproof_advisor.news import news_of
from flakeproof_advisor.results import results_of
from flakeproof_advisor.store import Store, open_store
from flakeproof_shared import subjects
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.messages.advice import AdviceRequested, NamesRead, TestsNamed
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id, log
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

# A run is only stored as it comes. Going over a history gets this share of a core at most.
_ADVISING_SHARE = 0.02


def build(settings: Settings, bus: Bus) -> Service:
    database = open_store(settings)
    rests_until: dict[str, float] = {}

    @contextmanager
    def store_of(repo: str) -> Iterator[Store]:
        with database.writing(repo) as connection:
            yield Store(database, connection, repo)

    def history_of(repo: str) -> History:
        with store_of(repo) as store:
            return store.history(settings.default_branches)

    def handle_all(deliveries: Sequence[Delivery]) -> None:
        for are_runs, some in groupby(deliveries, lambda e: e.subject.startswith(subjects.KEPT)):
            if are_runs:
                keep(list(some))
            else:
                for delivery in some:
                    handle(delivery)

    def keep(deliveries: list[Delivery]) -> None:
        runs = [RunRecorded.parse(each.body.read()) for each in deliveries]  # They are redacted.
        for repo in {run.repo for run in runs}:
            with store_of(repo) as store:
                store.add([run for run in runs if run.repo == repo])
        bus.send_all(
            (results.subject, results.as_bytes())
            for delivery, run in zip(deliveries, runs, strict=True)
            if correlation_id.set(delivery.correlation_id)
            for results in results_of(run)
        )

    def handle(delivery: Delivery) -> None:
        correlation_id.set(delivery.correlation_id)
        prefix, body = delivery.subject.rpartition(".")[0], delivery.body.read()
        if prefix == subjects.NAMES:
            names = redacted(NamesRead.parse(body), bus)
            with store_of(names.repo) as store:
                store.name(names)
            bus.publish(TestsNamed(repo=names.repo, tests=names.tests))
        elif (asked := AdviceRequested.parse(body)).subject == delivery.subject:
            bus.publish(answer(asked, lambda: history_of(asked.repo), bus))
        else:
            raise BadInput("the subject and `repo` name different repositories")

    def advise() -> None:
        with database.reading() as connection:
            repos = connection.scalars(select(database.tables["unadvised"].c.repo)).all()
        for repo in repos:
            if time.monotonic() < rests_until.get(repo, 0):
                continue
            began = time.thread_time()
            try:
                with store_of(repo) as store:
                    store.queue(news_of(store, store.history(settings.default_branches)))
                    store.mark_advised()
            except Stopped:
                raise
            except Exception:
                # It stays due. Other repositories must not wait for it.
                log.exception("cannot advise on the repository %s", repo)
            rests_until[repo] = time.monotonic() + (time.thread_time() - began) / _ADVISING_SHARE
        send_outbox(database, bus.send_all)

    return Service(handle_all=handle_all, linger=0.3, sweep=advise)
