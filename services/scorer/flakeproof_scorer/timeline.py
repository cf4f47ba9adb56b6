"""A history's executions in the order in which they are judged."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from flakeproof_scorer.history import Execution, History, Mask, Positions, Roster, ids_of
from flakeproof_shared.times import counting_order

_TESTS_AT_ONCE = 4096
_COMPARED: tuple[Callable[[Execution], object], ...] = (
    lambda each: each.code,
    lambda each: each.place.branch,
    lambda each: each.place.variant,
    lambda each: each.place.job,
    lambda each: each.place.run_id,
    lambda each: (each.code, each.place.attempt, each.place.variant),
)


class Lanes(NamedTuple):
    """A lane is a branch and variant. Failures are in a row if they are so within one."""

    numbers: Positions
    order: Positions
    """The positions of one lane after another."""
    rank: Positions
    """Where each position stands in `order`."""


class Timeline:
    """With a column of numbers for each thing compared.

    New runs mostly belong near the end, and what is before them is not worked out again.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.executions: list[Execution] = []
        self.position: dict[Execution, int] = {}
        self.first_seen: dict[tuple[str, ...], tuple[float, str]] = {}
        """Of each run and each code."""
        self.branch_began: dict[str, float] = {}
        self.version = 0
        self.times = np.zeros(0)
        self._changed_in = np.zeros(0, dtype=np.intp)
        self._table = np.zeros((len(_COMPARED) + 3, 0), dtype=np.intp)
        self._numbers: list[dict[object, int]] = [{} for _ in _COMPARED]
        self._sharing: dict[tuple[str, ...], list[Execution]] = defaultdict(list)
        self._branch_starts: dict[str, int] = {}
        self._rewrite_from(0)

    def update(self, touched: Collection[Execution]) -> set[Execution]:
        """Take in new or changed executions. Return them, and those that they displace."""
        new = [execution for execution in touched if execution not in self.position]
        moved = set(touched)
        for execution in new:
            for key in (execution.code, (execution.place.run_id,)):
                self._sharing[key].append(execution)
        for execution in touched:
            moment = execution.time, counting_order(execution.place.run_id)
            for key in (execution.code, (execution.place.run_id,)):
                if key not in self.first_seen or moment < self.first_seen[key]:
                    self.first_seen[key] = moment
                    moved.update(self._sharing[key])
        if not moved:
            return moved
        start = min(self.position.get(execution, len(self.executions)) for execution in moved)
        start = bisect(self.executions, min(map(self._rank, moved)), hi=start, key=self._rank)
        self.executions[start:] = sorted(self.executions[start:] + new, key=self._rank)
        self._rewrite_from(start)
        for at in reversed(range(start, len(self.executions))):
            if self._branch_starts.get(branch := self.executions[at].place.branch, at) >= start:
                self._branch_starts[branch] = at
        for branch in {execution.place.branch for execution in moved}:
            first = self._branch_starts[branch]
            began = self.executions[first].time
            if self.branch_began.setdefault(branch, began) != began:
                self.branch_began[branch] = began
                on_branch = np.flatnonzero(self.branches == self.branches[first])
                moved.update(self.executions[at] for at in on_branch)
        return moved

    def disturb(self, executions: Collection[Execution]) -> None:
        """They keep their places, and their failures must be read anew."""
        if executions:
            self.version += 1
            self._changed_in[min(self.position[each] for each in executions) :] = self.version

    def unchanged_since(self, version: int) -> int:
        """How many of the first executions are as they were then."""
        return int(self._changed_in.searchsorted(version, side="right"))

    def run_ids(self) -> list[str]:
        """By when they began."""
        return sorted(self.history.runs, key=lambda run_id: (self.first_seen[(run_id,)], run_id))

    def attendance(self, test_ids: list[str]) -> Iterator[bytes]:
        """For each test, a bit for each roster that it is on."""
        for start in range(0, len(test_ids), _TESTS_AT_ONCE):
            wanted = ids_of(test_ids[start : start + _TESTS_AT_ONCE])
            held = np.packbits([roster.holds(wanted) for roster in self.rosters], axis=0)
            yield from (column.tobytes() for column in held.T)

    def ran(self, attendance: bytes) -> Mask:
        """Whether a test with that attendance ran in each execution."""
        return np.unpackbits(np.frombuffer(attendance, np.uint8)).view(bool).take(self._roster_of)

    def lanes(self, by_job: bool) -> Lanes:
        if by_job not in self._lanes:
            size = len(self.executions)
            numbers = (self.branches * size + self.variants) * size + self.jobs * by_job
            order = numbers.argsort(kind="stable")
            self._lanes[by_job] = Lanes(numbers, order, order.argsort(kind="stable"))
        return self._lanes[by_job]

    def _rank(self, execution: Execution) -> tuple[object, ...]:
        """A rerun belongs with its commit, however much later it was started."""
        place = execution.place
        code, run = self.first_seen[execution.code], self.first_seen[(place.run_id,)]
        return code, execution.code, run, place.attempt, execution.time, place

    def _rewrite_from(self, start: int) -> None:
        self.version += 1
        rest = self.executions[start:]
        self.position.update(zip(rest, range(start, len(self.executions)), strict=True))
        rows = [
            *(
                [numbers.setdefault(value_of(each), len(numbers)) for each in rest]
                for value_of, numbers in zip(_COMPARED, self._numbers, strict=True)
            ),
            [each.place.attempt for each in rest],
            [each.from_fork for each in rest],
            [each.place.branch in self.history.default_branches for each in rest],
        ]
        self._table = np.hstack([self._table[:, :start], np.array(rows, dtype=np.intp)])
        self.times = np.append(self.times[:start], [each.time for each in rest])
        self._changed_in = np.append(self._changed_in[:start], np.full(len(rest), self.version))
        self.codes, self.branches, self.variants, self.jobs, self.runs, self.builds = self._table[
            :6
        ]
        self.attempts = self._table[6]
        self.from_fork, self.on_default = self._table[7:].astype(bool)
        self.has_variants, self.has_jobs = bool(self.variants.any()), bool(self.jobs.any())
        self.has_repeats = len(self._numbers[0]) < len(self.executions)
        self._lanes: dict[bool, Lanes] = {}
        self.rosters: dict[Roster, int] = {}
        self._roster_of = np.array(
            [self.rosters.setdefault(each.roster, len(self.rosters)) for each in self.executions],
            dtype=np.intp,
        )
