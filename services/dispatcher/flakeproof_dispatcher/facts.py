"""The last word of the public subjects on each run, test and incident, whatever its order."""

import re
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from sqlalchemy import Row, and_, delete, insert, select

from flakeproof_dispatcher.records import Mark, Records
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

P = TypeVar("P", bound=Paged)

EXCUSES = ("flaky", "environment")
DAY = 86_400
KEPT_SECONDS = 30 * DAY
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

    def note(self, message: Announcement, at: float) -> None:
        records, repo = self._records, message.repo
        with records.transaction():
            match message:
                case VerdictIssued():
                    if whole := self._whole(message, f"{message.run_id} {message.revision}", at):
                        self._note_verdict(whole, at)
                case LogJudged():
                    job = f"{message.attempt} {message.job} {message.variant} {message.run_id}"
                    records.put(repo, "log", job, message, at, message.run_id)
                    self._note_run(repo, RunSummary(**vars(message), revision=0, unreadable=[]), at)
                case StatusesChanged(revision=revision):
                    for test in message.tests:
                        tag = FAILING if test.failing_since else ""
                        records.put(repo, "test", test.test_id, test, at, tag, revision=revision)
                case IncidentObserved(revision=revision):
                    records.put(
                        repo, "incident", message.incident_id, message, at, revision=revision
                    )
                case QuarantineProposed(revision=revision):
                    if listed := self._whole(message, str(revision), at):
                        records.put(repo, "quarantine", "", listed, at, revision=revision)
                case RepairFinished() if message.outcome == "fixed" or message.baselines:
                    records.put(repo, "repair", key_of(message), message, at, revision=0)
                case _:
                    return
            self.touch(repo, at)

    def touch(self, repo: str, at: float, run_id: str = "") -> None:
        """Ask for the repository, and that run, to be planned again."""
        self._records.put(repo, "touched", run_id, Mark(), at, revision=0)

    def run(self, repo: str, run_id: str) -> RunSummary | None:
        return self._records.get(repo, "run", run_id, RunSummary)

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
        return self._records.run(query.order_by(failures.started, failures.run_id))

    def on_default_before(self, repo: str, test_id: str, time: float) -> list[Row[Any]]:
        """Its failures there that have no excuse, oldest first."""
        failures = self._failures.c
        query = select(self._failures).filter_by(repo=repo, test_id=test_id, on_default=True)
        query = query.where(failures.started <= time, failures.verdict.not_in(EXCUSES))
        return self._records.run(query.order_by(failures.started))

    def default_code_at(self, repo: str, time: float) -> str | None:
        """What a default branch had last begun to test by then."""
        runs = self._records.tables["records"].c
        query = select(runs.body).filter_by(repo=repo, kind="run", tag=DEFAULT)
        rows = self._records.run(query.where(runs.at <= time).order_by(runs.at.desc()).limit(1))
        return code_of(RunSummary.parse(rows[0].body)) if rows else None

    def latest_failures(self, repo: str, test_id: str) -> list[FailureVerdict]:
        """Newest first."""
        query = select(self._failures.c.body).filter_by(repo=repo, test_id=test_id)
        rows = self._records.run(query.order_by(self._failures.c.started.desc()).limit(50))
        return [FailureVerdict.parse(row.body) for row in rows]

    def owners(self, repo: str, test_id: str) -> list[str]:
        return next((each.owners for each in self.latest_failures(repo, test_id)), [])

    def failed_since(self, repo: str, time: float) -> set[str]:
        """The tests that did, past history aside."""
        query = select(self._failures.c.test_id).filter_by(repo=repo, backfill=False).distinct()
        rows = self._records.run(query.where(self._failures.c.started > time))
        return {row.test_id for row in rows}

    def forget_old(self, now: float) -> None:
        table, failures, long_ago = (
            self._records.tables["records"],
            self._failures,
            now - KEPT_SECONDS,
        )
        ours = and_(table.c.repo == failures.c.repo, table.c.key == failures.c.test_id)
        failing = select(table).filter_by(kind="test", tag=FAILING).where(ours).exists()
        self._records.run(delete(failures).where(failures.c.started < long_ago, ~failing))
        old = delete(table).where(table.c.at < long_ago, table.c.tag.not_in((FAILING, OPEN)))
        self._records.run(old)

    def _note_run(self, repo: str, run: RunSummary, at: float) -> bool:
        began = run.started.timestamp() if run.started else at
        self.touch(repo, at, run.run_id)
        line = self.line_of(run) if not run.fork or pull_request_of(run) else "fork"
        return self._records.put(repo, "run", run.run_id, run, began, line, revision=run.revision)

    def _note_verdict(self, verdict: VerdictIssued, at: float) -> None:
        run = RunSummary(**vars(verdict))
        if not self._note_run(verdict.repo, run, at):
            return
        which = {"repo": verdict.repo, "run_id": run.run_id}
        where = {
            "started": run.started.timestamp() if run.started else at,
            "on_default": self.line_of(run) == DEFAULT and not run.fork,
            "backfill": run.backfill,
        }
        rows = [
            each.model_dump(include={"test_id", "signature", "verdict"})
            | {"code": each.commit or run.run_id, "body": each.model_dump_json()}
            for each in verdict.failures
        ]
        self._records.run(delete(self._failures).filter_by(**which))
        if rows:
            self._records.run(insert(self._failures).values(**which, **where), rows)

    def _whole(self, page: P, revision: str, at: float) -> P | None:
        """Once all of its pages have come."""
        if page.pages == 1:
            return page
        tag = f"{page.KIND} {revision}"
        self._records.put(page.repo, "page", f"{tag} {page.page}", page, at, tag)
        pages = self._records.all(page.repo, "page", type(page), tag=tag).values()
        if len(pages) < page.pages:
            return None
        self._records.drop(page.repo, "page", tag=tag)
        ordered = sorted(pages, key=lambda each: each.page)
        items = [item for each in ordered for item in getattr(each, page.LIST)]
        return page.model_copy(update={page.LIST: items})


def change_of(repair: RepairFinished) -> str:
    return digest(repair.patch or "", *(f"{each.path} {each.after}" for each in repair.baselines))


def key_of(repair: RepairFinished) -> str:
    return f"{repair.test_id} {repair.commit} {change_of(repair)}"
