"""The runs that advice is drawn from. The order in which they came makes no difference."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flakeproof_advisor.endpoints import endpoint_of
from flakeproof_shared.identity import ID_BYTES
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.times import counting_order, moment

Numbers = NDArray[np.intp]


class Place(NamedTuple):
    run_id: str
    attempt: int
    job: str
    variant: str
    commit: str
    branch: str
    fork: bool


class Failed(NamedTuple):
    test_id: str
    passed_on_retry: bool
    shape: str
    signature: str
    endpoint: tuple[str, str, str] | None
    """If it could not reach something: the kind, the product and the address."""
    message: str
    """Kept only with an endpoint."""


class Notes(Record):
    """All of an upload that is kept, but for its two columns."""

    place: Place
    time: float
    changed_files: list[str]
    failures: list[Failed]


class Part(NamedTuple):
    notes: Notes
    roster: bytes
    """The test ids, eight bytes each."""
    seconds: NDArray[np.float32]


def part_of(run: RunRecorded) -> Part:
    details = run.details
    place = Place(*(getattr(details, name) for name in Place._fields))
    failures = [
        Failed(f.test_id, f.passed_on_retry, f.shape, f.signature, end, f.message if end else "")
        for f in run.failures
        for end in [endpoint_of(f)]
    ]
    notes = Notes(
        place=place,
        time=details.timestamp.timestamp() if details.timestamp else 0,
        changed_files=details.changed_files,
        failures=failures,
    )
    seconds = np.array(run.seconds or [0] * (len(run.roster) // ID_BYTES), np.float32)
    return Part(notes, run.roster, seconds)


@dataclass(eq=False)
class Execution:
    """One attempt at one job of a run. A test is known by its number in the history."""

    place: Place
    time: float
    tests: Numbers
    """Sorted."""
    seconds: NDArray[np.float32]
    failures: dict[int, Failed] = field(default_factory=dict)
    changed_files: set[str] = field(default_factory=set)

    @property
    def started(self) -> datetime | None:
        return moment(self.time) if self.time > 0 else None

    @property
    def code(self) -> tuple[str, str]:
        """Equal for executions of the same code."""
        return self.place.branch, self.place.commit or self.place.run_id

    def passed(self) -> NDArray[np.bool_]:
        """Which of `tests` passed at the first try."""
        passed = np.ones(len(self.tests), dtype=bool)
        passed[self.tests.searchsorted(list(self.failures))] = False
        return passed

    def ran(self, test: int) -> bool:
        return bool(self.tests.take(self.tests.searchsorted(test), mode="clip") == test)


class History:
    def __init__(
        self, parts: Iterable[Part], names: Mapping[str, str], default_branches: Collection[str]
    ) -> None:
        self.default_branches = {*default_branches, ""}
        # A fork's results are no evidence about the repository's own code.
        kept = [part for part in parts if part.roster and not part.notes.place.fork]
        rosters = {roster: np.frombuffer(roster, ">u8") for roster in {p.roster for p in kept}}
        ids = np.unique(np.concatenate([np.empty(0, ">u8"), *rosters.values()]))
        self.ids = [f"{number:016x}" for number in ids.tolist()]
        self.names = [names.get(test_id, test_id) for test_id in self.ids]
        self._numbers = {test_id: number for number, test_id in enumerate(self.ids)}
        self._tests = {roster: ids.searchsorted(own) for roster, own in rosters.items()}
        by_place: dict[Place, list[Part]] = {}
        for part in kept:
            by_place.setdefault(part.notes.place, []).append(part)
        self.by_time = sorted(map(self._merged, by_place.values()), key=_when)
        first: dict[tuple[str, str], int] = {}
        for execution in self.by_time:
            first.setdefault(execution.code, len(first))
        self.by_commit = sorted(self.by_time, key=lambda execution: first[execution.code])
        """A rerun stands with its commit, however much later it was started."""

    def main_line(self) -> list[Execution]:
        """Those of the default branch, or else of the busiest one, by commit."""
        by_branch: dict[str, list[Execution]] = {}
        for each in self.by_commit:
            branch = each.place.branch
            by_branch.setdefault("" if branch in self.default_branches else branch, []).append(each)
        return by_branch.get("") or max(by_branch.values(), key=len, default=[])

    def _merged(self, parts: list[Part]) -> Execution:
        tests, seconds = self._tests[parts[0].roster], parts[0].seconds
        if len(parts) > 1:
            every = np.concatenate([self._tests[part.roster] for part in parts])
            tests, at = np.unique(every, return_inverse=True)
            seconds = np.zeros(len(tests), np.float32)
            np.maximum.at(seconds, at, np.concatenate([part.seconds for part in parts]))
        notes = [part.notes for part in parts]
        failures = [failed for each in notes for failed in each.failures]
        failures.sort(key=lambda failed: (not failed.passed_on_retry, failed.shape, failed.message))
        return Execution(
            notes[0].place,
            min(each.time for each in notes),
            tests,
            seconds,
            {self._numbers[failed.test_id]: failed for failed in failures},
            {path for each in notes for path in each.changed_files},
        )


def _when(execution: Execution) -> tuple[object, ...]:
    return execution.time, counting_order(execution.place.run_id), execution.place
