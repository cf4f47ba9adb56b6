"""One repository's runs, and what people have said of them, whatever order they came in."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from flakeproof_shared.messages.feedback import (
    Feedback,
    FixMerged,
    QuarantineDecided,
    RunnerFaulted,
    VerdictCorrected,
)
from flakeproof_shared.messages.runs import Failure, RunRecorded
from flakeproof_shared.symptoms import Symptom

_FORK = "fork:"  # No branch can have a colon in its name.

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
Ids = NDArray[np.uint64]
Times = NDArray[np.float64]
Source = Callable[[], Iterable[Failure]]
"""Gives the failures of one part of a run, with their text."""


class Place(NamedTuple):
    run_id: str
    attempt: int
    job: str
    variant: str
    commit: str
    branch: str


class Roster:
    """The tests that ran. Most runs have the same ones, and share one roster."""

    def __init__(self, ids: bytes) -> None:
        self.ids = np.frombuffer(ids, dtype=np.uint64)

    def holds(self, wanted: Ids) -> Mask:
        if not len(self.ids):
            return np.zeros(len(wanted), dtype=bool)
        found: Mask = self.ids.take(self.ids.searchsorted(wanted), mode="clip") == wanted
        return found


def _numbers(packed: bytes) -> Ids:
    return np.frombuffer(packed, dtype=">u8").astype(np.uint64)


def ids_of(test_ids: Iterable[str]) -> Ids:
    return _numbers(bytes.fromhex("".join(test_ids)))


@dataclass(eq=False, slots=True)
class Mark:
    """What judging needs of a failure: none of its text. A test's like failures share one."""

    test_id: str
    name: str
    signature: str
    shape: str
    error: str
    symptom: Symptom
    failed_attempts: int
    passed_on_retry: bool
    repeated: bool
    changed_file: str | None
    owners: tuple[str, ...]
    has_message: bool

    @property
    def points_at_code(self) -> bool:
        """Neither a missing name nor an error in a file just changed is chance, without proof."""
        return self.symptom == "code" or bool(self.changed_file)


_AS_IN_FAILURE = attrgetter(*(each.name for each in fields(Mark)[:-2]))


@dataclass(eq=False)
class Execution:
    """One attempt at one job of a run, put together from all of its parts."""

    place: Place
    time: float
    roster: Roster
    failures: dict[str, Mark] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    skipped: int = 0
    unreadable: set[str] = field(default_factory=set)
    changed_files: set[str] = field(default_factory=set)
    commit_message: str = ""
    pull_request: str = ""
    backfill: bool = True

    @property
    def from_fork(self) -> bool:
        return self.place.branch.startswith(_FORK)

    @cached_property
    def code(self) -> tuple[str, str]:
        """Equal for executions of the same code. With no commit, only a rerun is sure to be."""
        return self.place.branch, self.place.commit or self.place.run_id

    def told(self) -> dict[str, Failure]:
        """Its failures with their text, by test."""
        failures = [failure for source in self.sources for failure in source()]
        if len(self.sources) > 1:
            failures.sort(key=lambda each: (_gravity(each), each.message, each.trace))
        return {failure.test_id: failure for failure in failures}


class History:
    def __init__(self, default_branches: Collection[str]) -> None:
        # A run that names no branch is taken to be on the default one.
        self.default_branches = {*default_branches, ""}
        self.executions: dict[Place, Execution] = {}
        self.runs: dict[str, list[Execution]] = defaultdict(list)
        self.failed_in: dict[str, list[Execution]] = defaultdict(list)
        """By test, in the order in which they came."""
        self.marks: dict[str, dict[tuple[object, ...], Mark]] = defaultdict(dict)
        """By test, then by content."""
        self.corrections: dict[str, dict[str, VerdictCorrected]] = defaultdict(dict)
        """By test, then by run."""
        self.fixes: dict[str, FixMerged] = {}
        self.decisions: dict[str, QuarantineDecided] = {}
        self.runner_faults: dict[tuple[str, int, str, str], str] = {}
        self._rosters: WeakValueDictionary[bytes, Roster] = WeakValueDictionary()
        self._unmerged: dict[Execution, set[Roster]] = defaultdict(set)

    def add(self, part: RunRecorded, source: Source | None = None) -> Execution:
        """With a `source`, the text of its failures is not kept. Call `merge_rosters` after."""
        details = part.details
        # A fork has a `main` of its own.
        branch = _FORK * details.fork + details.branch
        place = Place(*(getattr(details, name) for name in Place._fields))._replace(branch=branch)
        time = details.timestamp.timestamp() if details.timestamp else 0
        roster = self._roster(_numbers(part.roster))
        execution = self.executions.get(place)
        if execution is None:
            execution = self.executions[place] = Execution(place, time, roster)
            self.runs[place.run_id].append(execution)
        else:
            self._unmerged[execution].add(roster)
            execution.time = min(execution.time, time)
        execution.skipped += part.skipped
        execution.unreadable.update(part.unreadable)
        execution.changed_files.update(details.changed_files)
        execution.commit_message = max(execution.commit_message, details.commit_message)
        execution.pull_request = max(execution.pull_request, details.pull_request)
        execution.backfill &= details.backfill
        if part.failures:
            execution.sources.append(source or part.failures.copy)
        for mark in map(self._mark, part.failures):
            if other := execution.failures.get(mark.test_id):
                mark = max(mark, other, key=_gravity)
            else:
                self.failed_in[mark.test_id].append(execution)
            execution.failures[mark.test_id] = mark
        return execution

    def merge_rosters(self) -> None:
        """Once for many parts, since a run may come one test at a time."""
        for execution, rosters in self._unmerged.items():
            ids = np.concatenate([each.ids for each in (execution.roster, *rosters)])
            ids.sort()
            execution.roster = self._roster(np.delete(ids, np.flatnonzero(ids[1:] == ids[:-1])))
        self._unmerged.clear()

    def failure_count(self) -> int:
        return sum(map(len, self.failed_in.values()))

    def note(self, feedback: Feedback) -> None:
        """It replaces any earlier feedback with its key."""
        match feedback:
            case VerdictCorrected():
                self.corrections[feedback.test_id][feedback.run_id] = feedback
            case FixMerged():
                self.fixes[feedback.test_id] = feedback
            case QuarantineDecided():
                self.decisions[feedback.test_id] = feedback
            case RunnerFaulted():
                job = feedback.run_id, feedback.attempt, feedback.job, feedback.variant
                self.runner_faults[job] = feedback.fault

    def forget(self, run_ids: Collection[str]) -> None:
        """The runs, and the feedback on them."""
        gone = {execution for run_id in run_ids for execution in self.runs.pop(run_id)}
        for execution in gone:
            del self.executions[execution.place]
        for test_id in {test_id for execution in gone for test_id in execution.failures}:
            failed_in, marks = self.failed_in.pop(test_id), self.marks.pop(test_id)
            if left := [execution for execution in failed_in if execution not in gone]:
                seen = {execution.failures[test_id] for execution in left}
                self.failed_in[test_id] = left
                self.marks[test_id] = {key: mark for key, mark in marks.items() if mark in seen}
        for by_run in self.corrections.values():
            for run_id in by_run.keys() & run_ids:
                del by_run[run_id]
        for job in [job for job in self.runner_faults if job[0] in run_ids]:
            del self.runner_faults[job]

    def _mark(self, failure: Failure) -> Mark:
        known = self.marks[failure.test_id]
        key: tuple[Any, ...] = (
            *_AS_IN_FAILURE(failure),
            tuple(failure.owners),
            bool(failure.message),
        )
        return known.get(key) or known.setdefault(key, Mark(*key))

    def _roster(self, ids: Ids) -> Roster:
        key = ids.tobytes()
        return self._rosters.get(key) or self._rosters.setdefault(key, Roster(key))


def _gravity(failure: Failure | Mark) -> tuple[object, ...]:
    """Of two failures of one test in one job, the graver counts."""
    details = failure.signature, failure.changed_file or "", failure.repeated, failure.symptom
    return not failure.passed_on_retry, failure.failed_attempts, *details, failure.owners
