"""The last word of the public subjects on each run, test and incident, whatever its order."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Row, delete, select

from flakeproof_dispatcher.records import Mark, Records, Revision
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineProposed
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import (
    FailureVerdict,
    IncidentObserved,
    Paged,
    RunSummary,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.times import DAY

P = TypeVar("P", bound=Paged)

EXCUSES = ("flaky", "environment")
DEFAULT, FAILING, OPEN = "default", "failing", "open"
"""Tags. A record that is failing or open is never forgotten."""


def pull_request_of(run: RunSummary) -> str | None:
    found = re.fullmatch(r"pull/([1-9][0-9]{0,9})", f"pull/{run.pull_request}")
    found = found or re.fullmatch(r"pull/([1-9][0-9]{0,9})", run.branch)
    return found[1] if found else None


def code_of(run: RunSummary) -> str:
    return run.commit or run.run_id


def is_news(run: RunSummary, now: float) -> bool:
    return not run.backfill and run.started is not None and run.started.timestamp() > now - DAY


def red_in(attempt: int, failures: Sequence[FailureVerdict]) -> list[FailureVerdict]:
    return [each for each in failures if each.attempt == attempt and not each.passed_on_retry]


class Facts:
    def __init__(self, records: Records, default_branches: Collection[str]) -> None:
        self._records, self._failures = records, records.tables["failures"]
        self._default_branches = {*default_branches, ""}

    def note(self, repo: str, messages: Sequence[tuple[Announcement, float]]) -> None:
        """Each comes with its time. Many cost little more than one."""
        news: dict[str, list[Revision]] = defaultdict(list)
        verdicts: list[tuple[VerdictIssued, float]] = []
        with self._records.transaction():
            for message, at in messages:
                if not isinstance(message, VerdictIssued):
                    for kind, revision in self._revisions(message, at):
                        news[kind].append(revision)
                elif whole := self._whole(message, f"{message.run_id} {message.revision}", at):
                    news["run"].append(self._of_run(RunSummary(**vars(whole)), at))
                    verdicts.append((whole, at))
            if news:
                runs = [Revision(each.key, Mark(), messages[0][1]) for each in news["run"]]
                news["touched"] = [Revision("", Mark(), messages[0][1]), *runs]
                kept = {kind: self._records.revise(repo, kind, each) for kind, each in news.items()}
                self._note_failures(repo, [e for e in verdicts if e[0].run_id in kept["run"]])

    def touch(self, repo: str, at: float) -> None:
        """Ask for the repository to be planned again."""
        self._records.revise(repo, "touched", [Revision("", Mark(), at)])

    def run(self, repo: str, run_id: str) -> RunSummary | None:
        return self._records.get(repo, "run", run_id, RunSummary)

    def touched_runs(self, repo: str) -> list[RunSummary]:
        """Oldest first. The sum keeps SQLite from going through every run in order."""
        records = self._records.tables["records"].c
        touched = select(records.key).filter_by(repo=repo, kind="touched").correlate(None)
        query = (
            select(records.body).filter_by(repo=repo, kind="run").where(records.key.in_(touched))
        )
        return [
            RunSummary.parse(row.body)
            for row in self._records.run(query.order_by(records.at + 0, records.key))
        ]

    def line_of(self, run: RunSummary) -> str:
        """Runs on one line of work replace each other."""
        if number := pull_request_of(run):
            return f"pull {number}"
        return DEFAULT if run.branch in self._default_branches else f"branch {run.branch}"

    def newest_runs(self, repo: str, line: str) -> list[RunSummary]:
        """Those of the commit that was tested last, over all workflows."""
        runs = list(self._records.all(repo, "run", RunSummary, last=50, tag=line).values())
        # A late run of an older commit, such as a scheduled one, does not make it the newest.
        codes = list(dict.fromkeys(map(code_of, runs)))
        return [run for run in runs if code_of(run) == codes[-1]]

    def failures(self, repo: str, run_id: str) -> list[FailureVerdict]:
        query = select(self._failures.c.body).filter_by(repo=repo, run_id=run_id)
        rows = self._records.run(query.order_by(self._failures.c.id))
        return [FailureVerdict.parse(row.body) for row in rows]

    def excused_in(self, repo: str, run_id: str) -> set[str]:
        query = select(self._failures.c.test_id).filter_by(repo=repo, run_id=run_id)
        rows = self._records.run(query.where(self._failures.c.verdict.in_(EXCUSES)))
        return {row.test_id for row in rows}

    def logs(self, repo: str, run_id: str) -> list[LogJudged]:
        return list(self._records.all(repo, "log", LogJudged, tag=run_id).values())

    def of_failing_tests(self, repo: str) -> list[Row[Any]]:
        """Their failures on default branches, oldest first, without the text."""
        failures, records = self._failures.c, self._records.tables["records"].c
        failing = select(records.key).filter_by(repo=repo, kind="test", tag=FAILING)
        query = select(*(column for column in failures if column.name != "body"))
        query = query.filter_by(repo=repo, on_default=True).where(failures.test_id.in_(failing))
        return self._records.run(query.order_by(failures.started, failures.run_id, failures.id))

    def on_default_before(self, repo: str, test_id: str, time: float) -> list[Row[Any]]:
        """Its failures there that have no excuse, oldest first."""
        failures = self._failures.c
        query = select(self._failures).filter_by(repo=repo, test_id=test_id, on_default=True)
        query = query.where(failures.started <= time, failures.verdict.not_in(EXCUSES))
        return self._records.run(query.order_by(failures.started, failures.id))

    def default_code_at(self, repo: str, time: float) -> str | None:
        """What a default branch had last begun to test by then."""
        runs = self._records.tables["records"].c
        query = select(runs.body).filter_by(repo=repo, kind="run", tag=DEFAULT)
        rows = self._records.run(
            query.where(runs.at <= time).order_by(runs.at.desc(), runs.key.desc()).limit(1)
        )
        return code_of(RunSummary.parse(rows[0].body)) if rows else None

    def latest_failures(self, repo: str, test_id: str, most: int) -> list[FailureVerdict]:
        """Newest first."""
        query = select(self._failures.c.body).filter_by(repo=repo, test_id=test_id)
        newest_first = self._failures.c.started.desc(), self._failures.c.id.desc()
        rows = self._records.run(query.order_by(*newest_first).limit(most))
        return [FailureVerdict.parse(row.body) for row in rows]

    def owners(self, repo: str, test_id: str) -> list[str]:
        return next((each.owners for each in self.latest_failures(repo, test_id, 1)), [])

    def failed_since(self, repo: str, time: float) -> set[str]:
        """The tests that did, past history aside."""
        query = select(self._failures.c.test_id).filter_by(repo=repo, backfill=False).distinct()
        rows = self._records.run(query.where(self._failures.c.started > time))
        return {row.test_id for row in rows}

    def _revisions(self, message: Announcement, at: float) -> Iterator[tuple[str, Revision]]:
        match message:
            case LogJudged():
                job = f"{message.attempt} {message.job} {message.variant} {message.run_id}"
                key = f"{job:.200} {digest(job)}"  # An index takes no long key.
                self._records.put(message.repo, "log", key, message, at, message.run_id)
                run = RunSummary(**vars(message), revision=0, unreadable=[])
                yield "run", self._of_run(run, at)
            case StatusesChanged(revision=number):
                for test in message.tests:
                    tag = FAILING if test.failing_since else ""
                    yield "test", Revision(test.test_id, test, at, tag, number)
            case IncidentObserved(revision=number):
                yield "incident", Revision(message.incident_id, message, at, "", number)
            case QuarantineProposed(revision=number):
                if listed := self._whole(message, str(number), at):
                    yield "quarantine", Revision("", listed, at, "", number)
            case RepairFinished() if message.outcome == "fixed" or message.baselines:
                yield "repair", Revision(key_of(message), message, at)

    def _of_run(self, run: RunSummary, at: float) -> Revision:
        line = self.line_of(run) if not run.fork or pull_request_of(run) else "fork"
        return Revision(run.run_id, run, _began(run, at), line, run.revision)

    def _note_failures(self, repo: str, verdicts: list[tuple[VerdictIssued, float]]) -> None:
        highest = {e[0].run_id: e for e in sorted(verdicts, key=lambda each: each[0].revision)}
        if not highest:
            return
        rows = []
        for run_id, (run, at) in highest.items():
            on_default = self.line_of(run) == DEFAULT and not run.fork
            where = repo, run_id, _began(run, at), on_default, run.backfill
            rows += [
                (*where, e.test_id, e.signature, e.verdict, e.commit or run_id, e.model_dump_json())
                for e in run.failures
            ]
        columns = "repo run_id started on_default backfill test_id signature verdict code body"
        older = delete(self._failures).filter_by(repo=repo)
        with self._records.transaction() as connection:
            connection.execute(older.where(self._failures.c.run_id.in_(highest)))
            insert_rows(connection, self._failures, columns, rows)

    def _whole(self, page: P, revision: str, at: float) -> P | None:
        """Once all of its pages have come."""
        if page.pages == 1:
            return page
        tag = f"{page.KIND} {revision}"
        table, key = self._records.tables["records"].c, f"{tag} {page.page}"
        held = select(table.key).filter_by(repo=page.repo, kind="page", tag=tag)
        if len(self._records.run(held.where(table.key != key))) < page.pages - 1:
            self._records.put(page.repo, "page", key, page, at, tag)
            return None
        pages = (self._records.all(page.repo, "page", type(page), tag=tag) | {key: page}).values()
        self._records.drop(page.repo, "page", tag=tag)
        ordered = sorted(pages, key=lambda each: each.page)
        items = [item for each in ordered for item in getattr(each, page.LIST)]
        return page.model_copy(update={page.LIST: items})


def _began(run: RunSummary, heard: float) -> float:
    return run.started.timestamp() if run.started else heard


def change_of(repair: RepairFinished) -> str:
    return digest(repair.patch or "", *(f"{each.path} {each.after}" for each in repair.baselines))


def key_of(repair: RepairFinished) -> str:
    return f"{repair.test_id} {repair.commit} {change_of(repair)}"
