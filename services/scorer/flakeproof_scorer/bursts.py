"""Finds the builds in which far more tests failed than usual, and why they did."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import sqrt
from statistics import median_low

from flakeproof_scorer.history import Execution, Mark
from flakeproof_shared.symptoms import OUTSIDE

OUTAGE = "outage"
MIXED = "mixed"

_TIMEOUTS = "timeouts"
_FEWEST_IN_OUTAGE = 3
_SEVERAL = 5
_MANY = 10


@dataclass(frozen=True)
class Burst:
    causes: dict[str, str]
    """For each test in it: OUTAGE, the error that it shares with others, or MIXED."""
    sizes: Counter[str]
    """How many tests each cause has."""
    suite: int

    def is_wide(self, cause: str) -> bool:
        """Too wide to be a few related tests that one commit broke."""
        return self.sizes[cause] >= _SEVERAL or 4 * self.sizes[cause] >= self.suite


Bursts = dict[Execution, Burst]


@dataclass
class _Build:
    """One attempt at a run on one variant. Its shards are taken together."""

    executions: set[Execution] = field(default_factory=set)
    failures: dict[str, Mark] = field(default_factory=dict)
    from_fork: bool = False
    suite: int = 0
    outside: int = 0
    limits: tuple[float, float] | None = None
    burst: Burst | None = None


class BurstFinder:
    """Remembers its answers, since a new build rarely changes those of the others."""

    def __init__(self) -> None:
        self._builds: dict[tuple[str, tuple[str, int, str]], _Build] = defaultdict(_Build)

    def find(self, touched: Iterable[Execution]) -> Bursts:
        """`touched` are the executions that are new, or have grown."""
        for execution in touched:
            place = execution.place
            build = self._builds[place.variant, (place.run_id, place.attempt, place.commit)]
            build.executions.add(execution)
            build.from_fork |= execution.from_fork
            build.limits = None
        peers: dict[tuple[str, int], list[_Build]] = defaultdict(list)
        for (variant, _), build in self._builds.items():
            if build.limits is None:
                _count(build)
            # What is usual depends on the suite: compare builds of about one size.
            peers[variant, build.suite.bit_length()].append(build)
        for builds in peers.values():
            limits = (
                _unusual([build.outside for build in builds], builds),
                _unusual([len(build.failures) for build in builds], builds),
            )
            for build in builds:
                if build.limits != limits:
                    causes = _causes(build, *limits)
                    build.limits = limits
                    build.burst = (
                        Burst(causes, Counter(causes.values()), build.suite) if causes else None
                    )
        return {
            execution: build.burst
            for build in self._builds.values()
            if build.burst
            for execution in build.executions
        }


def _count(build: _Build) -> None:
    executions = sorted(build.executions, key=lambda execution: execution.place)
    build.failures = executions[0].failures
    if len(executions) > 1:
        build.failures = {test: f for each in executions for test, f in each.failures.items()}
    build.suite = sum(len(roster.ids) for roster in {each.roster for each in executions})
    build.outside = sum(failure.symptom in OUTSIDE for failure in build.failures.values())


def _unusual(counts: list[int], builds: list[_Build]) -> float:
    """A count that chance would hardly reach: four deviations above the usual Poisson count."""
    # A build in which a quarter of the tests fail is never taken as usual, however many there are.
    calm = [
        count
        for count, build in zip(counts, builds, strict=True)
        if not build.from_fork and (count < _MANY or 4 * count < build.suite)
    ]
    # Nor is anything, until there are builds enough to outvote an outage.
    usual = median_low(calm) if len(calm) >= 8 else min(calm) if len(calm) > 1 else 0
    return usual + 4 * sqrt(usual) + 2


def _causes(build: _Build, unusual_outside: float, unusual: float) -> dict[str, str]:
    failures = build.failures
    causes: dict[str, str] = {}
    if build.outside >= _FEWEST_IN_OUTAGE and build.outside > unusual_outside:
        causes = _outage([each for each in failures.values() if each.symptom in OUTSIDE])
    if len(failures) <= unusual:
        return causes
    rest = [failure for test_id, failure in failures.items() if test_id not in causes]
    errors = Counter(failure.error for failure in rest if failure.has_message)
    timeouts = sum(failure.symptom == "timeout" for failure in rest)
    widespread = len(failures) >= _MANY and 10 * len(failures) >= build.suite
    in_outage = bool(causes)
    for failure in rest:
        count = errors[failure.error]
        shared = count >= _MANY or (count >= _SEVERAL and 10 * count >= build.suite)
        if failure.symptom == "timeout" and timeouts >= _SEVERAL and timeouts > unusual:
            causes[failure.test_id] = OUTAGE if in_outage else _TIMEOUTS
        elif shared and count > unusual:
            causes[failure.test_id] = failure.error
        elif widespread:
            causes[failure.test_id] = MIXED
    return causes


def _outage(failures: list[Mark]) -> dict[str, str]:
    """A test or two with an error of their own, among many with one error, may be broken anyway."""
    errors = Counter(failure.error for failure in failures)
    loners = {error for error, count in errors.items() if count == 1}
    if len(loners) > 2 or len(failures) < _MANY:
        loners = set()
    return {each.test_id: MIXED if each.error in loners else OUTAGE for each in failures}


def cause_in(bursts: Bursts, execution: Execution, test_id: str) -> str | None:
    burst = bursts.get(execution)
    cause = burst.causes.get(test_id) if burst else None
    # Two jobs may run one test, and fail it in different ways.
    if cause == OUTAGE and execution.failures[test_id].symptom not in (*OUTSIDE, "timeout"):
        return MIXED
    return cause
