"""Loads the runs that some messages are about, and stores what they have become.

The number of statements does not grow with the number of runs or messages.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import select, update

from flakeproof_api.read_model import notes, outcomes, rosters
from flakeproof_api.read_model.drafts import Draft, Job
from flakeproof_api.read_model.outcomes import Fault
from flakeproof_api.read_model.store import INDEXED_CHARS, Store, seconds
from flakeproof_shared.database import batches
from flakeproof_shared.identity import ID_BYTES
from flakeproof_shared.messages.advice import ResultsRecorded
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.verdicts import FailureVerdict, RunCounted, VerdictIssued

OfRun = RunCounted | VerdictIssued | ResultsRecorded | LogJudged

_IN_COLUMNS = (
    *("test_id", "job", "variant", "verdict", "signature", "attempt", "passed_on_retry"),
    *("name", "message"),
)
_columns_of = attrgetter(*_IN_COLUMNS)
_REST = [name for name in FailureVerdict.model_fields if name not in _IN_COLUMNS]
_FILE = re.compile(r"[^:\[(]*?\.(?:py|[cm]?[jt]sx?|rb|php|feature)(?=::| )")


@lru_cache(maxsize=4096)
def module_of(name: str) -> str:
    """The file, class or package that a test's name begins with."""
    name = name[:INDEXED_CHARS]
    if in_file := _FILE.match(name):
        return in_file[0]
    owner, mark, _ = name.partition("[")[0].partition("::")
    return owner if mark else re.split(r"[\s(]", owner)[0].rpartition(".")[0]


def note_runs(store: Store, repo: str, messages: Sequence[tuple[OfRun, datetime]]) -> None:
    """A log has been kept among the notes already."""
    runs = _Runs(store, repo, messages)
    for message, received in messages:
        draft = runs.drafts[message.run_id]
        draft.received = min(draft.received, seconds(received))
        if isinstance(message, RunCounted):
            draft.note_totals(message)
        elif isinstance(message, VerdictIssued):
            draft.note_verdicts(message)
        elif isinstance(message, ResultsRecorded):
            draft.note_results(message)
    runs.save()


class _Runs:
    def __init__(self, store: Store, repo: str, messages: Iterable[tuple[OfRun, datetime]]) -> None:
        self._store, self._repo = store, repo
        ids_in = cache(lambda it: it if isinstance(it, bytes) else rosters.ids_in(store, it))
        self.drafts = {m.run_id: Draft(ids_in, m.run_id, seconds(at)) for m, at in messages}
        runs = select(store.runs).where(store.runs.c.repo == repo)
        self._before = store.all(runs.where(store.runs.c.run_id.in_(self.drafts)))
        known = {row.id: self.drafts[row.run_id] for row in self._before}
        for row in self._before:
            draft = known[row.id]
            draft.received, draft.branch, draft.commit = row.received, row.branch, row.commit
            draft.counted = RunCounted.parse(row.counted) if row.counted else None
            draft.judged = VerdictIssued.parse(row.judged) if row.judged else None
            draft.pages = json.loads(row.pages)
        jobs = select(store.jobs.c.id, store.jobs.c.run, *store.jobs.c[Job._fields])
        self._jobs = [
            (number, known[run], Job(*rest))
            for number, run, *rest in store.among(jobs, store.jobs.c.run, known)
        ]
        for _, draft, job in self._jobs:
            draft.jobs[job[:4]] = job
        failures = select(*store.failures.c["id", "run", *Fault._fields])
        judged = [number for number, draft in known.items() if draft.judged]
        for number, run, *fault in store.among(failures, store.failures.c.run, judged):
            known[run].stored[number] = Fault(*fault)
        for log in notes.logs_of(store, repo, list(self.drafts)):
            self.drafts[log.run_id].logs.append(log)

    def save(self) -> None:
        store, repo = self._store, self._repo
        rows, faults, started = [], {}, {}
        for run_id, draft in self.drafts.items():
            view, faults[run_id] = draft.settle()
            started[run_id] = seconds(view.started)
            said = [e.model_dump_json() if e else "" for e in (draft.counted, draft.judged, view)]
            shown = view.branch, view.commit, view.outcome, view.verdict or "", started[run_id]
            rows.append((repo, run_id, *shown, *said, str(draft.pages), draft.received))
        columns = "repo run_id branch commit outcome verdict started counted judged body pages"
        saved = store.insert(
            store.runs, f"{columns} received", rows, key="repo run_id", returning="run_id, id"
        )
        numbers = {row.run_id: row.id for row in saved}
        self._save_jobs(numbers)
        self._save_failures(numbers, started, faults)
        self._save_costs(numbers, started, faults)
        unmoved = {row.run_id for row in self._before if row.started == started[row.run_id]}
        notes.date_incidents_of(store, repo, started.keys() - unmoved)

    def _save_jobs(self, numbers: dict[str, int]) -> None:
        store, repo = self._store, self._repo
        old = {number: job for number, draft, job in self._jobs if draft.jobs[job[:4]] is not job}
        store.drop(store.jobs.c.id, old)
        roster_of = cache(lambda ids: rosters.roster_of(store, repo, ids))
        rows = [
            (repo, numbers[run_id], len(ids) // ID_BYTES, *job._replace(roster=number))
            for run_id, draft in self.drafts.items()
            for job in draft.jobs.values()
            if isinstance(ids := job.roster, bytes) and (number := roster_of(ids))
        ]
        store.insert(store.jobs, f"repo run tests {' '.join(Job._fields)}", rows)
        rosters.drop_unused(store, {int(job.roster) for job in old.values()})

    def _save_failures(
        self, numbers: dict[str, int], started: dict[str, int], faults: dict[str, list[Fault]]
    ) -> None:
        store, table = self._store, self._store.failures
        judged = [row for row in self._before if row.judged]
        store.drop(table.c.run, [row.id for row in judged if self.drafts[row.run_id].is_revised])
        for row in judged:
            if row.started != started[row.run_id]:
                store.execute(update(table).filter_by(run=row.id), {"started": started[row.run_id]})
        turned: list[int] = []
        rows: list[tuple[Any, ...]] = []
        for run_id, draft in self.drafts.items():
            cleared = iter([fault.cleared for fault in faults[run_id]])
            turned += [row for row, old in draft.stored.items() if old.cleared != next(cleared)]
            where = self._repo, numbers[run_id], started[run_id]
            rows += [
                (*where, next(cleared), module_of(each.name), _rest_of(each), *_columns_of(each))
                for each in draft.added
            ]
        for batch in batches(turned):
            store.execute(
                update(table).where(table.c.id.in_(batch)).values(cleared=~table.c.cleared)
            )
        store.insert(table, f"repo run started cleared module rest {' '.join(_IN_COLUMNS)}", rows)

    def _save_costs(
        self, numbers: dict[str, int], started: dict[str, int], faults: dict[str, list[Fault]]
    ) -> None:
        store = self._store
        store.drop(store.costs.c.run, [row.id for row in self._before if row.judged])
        rows = [
            (self._repo, numbers[run_id], started[run_id], test_id, *cost)
            for run_id, draft in self.drafts.items()
            if draft.judged
            for test_id, cost in outcomes.costs(faults[run_id], draft.milliseconds()).items()
        ]
        store.insert(store.costs, "repo run started test_id builds milliseconds", rows)


def _rest_of(failure: FailureVerdict) -> str:
    fields = vars(failure)
    return to_json({name: fields[name] for name in _REST}).decode()
