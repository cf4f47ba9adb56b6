"""One repository's runs, in the order in which they are judged, whatever order they came in."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import NamedTuple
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

_FORK = "fork:"  # No branch can have a colon in its name.
_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]


class Place(NamedTuple):
    run_id: str
    attempt: int
    job: str
    variant: str
    commit: str
    branch: str


class Roster:
    """The tests that ran. Most runs have the same ones, and share one roster."""

    def __init__(self, ids: NDArray[np.uint64]) -> None:
        self.ids = ids

    def holds(self, wanted: NDArray[np.uint64]) -> Mask:
        if not len(self.ids):
            return np.zeros(len(wanted), dtype=bool)
        found: Mask = self.ids.take(self.ids.searchsorted(wanted), mode="clip") == wanted
        return found


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(min(time, _LAST_MOMENT), UTC)


def pack(test_ids: Iterable[str]) -> bytes:
    return bytes.fromhex("".join(test_ids))


def unpack(packed: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(packed, dtype=">u8").astype(np.uint64)


@dataclass(eq=False)
class Execution:
    """One attempt at one job of a run, put together from all of its parts."""

    place: Place
    time: float
    roster: Roster
    failures: dict[str, Failure] = field(default_factory=dict)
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


class History:
    def __init__(self, default_branches: Collection[str]) -> None:
        # A run that names no branch is taken to be on the default one.
        self.default_branches = {*default_branches, ""}
        self.executions: dict[Place, Execution] = {}
        self.runs: dict[str, list[Execution]] = defaultdict(list)
        self.failed_in: dict[str, set[Execution]] = defaultdict(set)
        self.corrections: dict[str, dict[str, VerdictCorrected]] = defaultdict(dict)
        """By test, then by run."""
        self.fixes: dict[str, FixMerged] = {}
        self.decisions: dict[str, QuarantineDecided] = {}
        self.runner_faults: dict[tuple[str, int, str, str], str] = {}
        self._rosters: WeakValueDictionary[bytes, Roster] = WeakValueDictionary()

    def add(self, part: RunRecorded, packed_ids: bytes) -> Execution:
        details = part.details
        place = Place(*(getattr(details, name) for name in Place._fields))
        # A fork has a `main` of its own.
        branch = _FORK * details.fork + place.branch.removeprefix("refs/heads/")
        place = place._replace(branch=branch)
        time = details.timestamp.timestamp() if details.timestamp else 0
        execution = self.executions.get(place)
        if execution is None:
            execution = self.executions[place] = Execution(place, time, self._roster(packed_ids))
            self.runs[place.run_id].append(execution)
        else:
            merged = np.union1d(execution.roster.ids, unpack(packed_ids))
            execution.roster = self._roster(merged.astype(">u8").tobytes())
            execution.time = min(execution.time, time)
        execution.skipped += part.skipped
        execution.unreadable.update(part.unreadable)
        execution.changed_files.update(details.changed_files)
        execution.commit_message = max(execution.commit_message, details.commit_message)
        execution.pull_request = max(execution.pull_request, details.pull_request)
        execution.backfill &= details.backfill
        for failure in part.failures:
            other = execution.failures.get(failure.test_id, failure)
            execution.failures[failure.test_id] = max(failure, other, key=_gravity)
            self.failed_in[failure.test_id].add(execution)
        return execution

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

    def _roster(self, packed_ids: bytes) -> Roster:
        return self._rosters.get(packed_ids) or self._rosters.setdefault(
            packed_ids, Roster(unpack(packed_ids))
        )


def _gravity(failure: Failure) -> tuple[bool, int, str]:
    return not failure.passed_on_retry, failure.failed_attempts, failure.signature


class Timeline:
    """A history's executions in order, with a column of numbers for each thing compared."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.first_seen: dict[tuple[str, ...], tuple[float, str]] = {}
        for execution in history.executions.values():
            moment = execution.time, _in_natural_order(execution.place.run_id)
            for key in (execution.code, (execution.place.run_id,)):
                self.first_seen[key] = min(self.first_seen.get(key, moment), moment)
        self.executions = sorted(history.executions.values(), key=self._rank)
        self.branch_began: dict[str, float] = {}
        for execution in self.executions:
            self.branch_began.setdefault(execution.place.branch, execution.time)
        self.position = {execution: at for at, execution in enumerate(self.executions)}
        places = [execution.place for execution in self.executions]
        self.times = np.array([execution.time for execution in self.executions])
        self.attempts = np.array([place.attempt for place in places])
        self.codes = _numbered(execution.code for execution in self.executions)
        self.branches = _numbered(place.branch for place in places)
        self.variants = _numbered(place.variant for place in places)
        self.jobs = _numbered(place.job for place in places)
        self.from_fork = np.array([each.from_fork for each in self.executions], dtype=bool)
        self.on_default = np.array([place.branch in history.default_branches for place in places])

    def _rank(self, execution: Execution) -> tuple[object, ...]:
        """A rerun belongs with its commit, however much later it was started."""
        place = execution.place
        code, run = self.first_seen[execution.code], self.first_seen[(place.run_id,)]
        return code, execution.code, run, place.attempt, execution.time, place

    def run_ids(self) -> list[str]:
        """By when they began."""
        return sorted(self.history.runs, key=lambda run_id: self.first_seen[(run_id,)])

    def ran(self, test_ids: list[str]) -> Iterable[Mask]:
        """For each test, whether it ran in each execution."""
        rosters, roster_of = self._rosters
        for start in range(0, len(test_ids), 4096):
            wanted = unpack(pack(test_ids[start : start + 4096]))
            held = np.array([roster.holds(wanted) for roster in rosters])
            yield from (column[roster_of] for column in held.T)

    @cached_property
    def _rosters(self) -> tuple[list[Roster], Positions]:
        rosters = [execution.roster for execution in self.executions]
        return list(dict.fromkeys(rosters)), _numbered(rosters)


def _numbered(values: Iterable[object]) -> Positions:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.intp)


@lru_cache(maxsize=16_384)
def _in_natural_order(name: str) -> str:
    """Sorts `run-9` before `run-10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
