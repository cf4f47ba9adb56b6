"""Joins the failures that have one cause, over tests, runs and branches, into one incident."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from flakeproof_scorer.assessment import Assessment
from flakeproof_scorer.bursts import MIXED, Bursts, cause_in
from flakeproof_scorer.grouping import group
from flakeproof_scorer.history import Execution, ids_of
from flakeproof_scorer.timeline import Timeline
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import Incident
from flakeproof_shared.symptoms import category_of
from flakeproof_shared.vocabulary import Verdict

FEWEST_TESTS = 3


@dataclass(eq=False)
class _Member:
    execution: Execution
    test_ids: list[str]
    verdicts: Counter[Verdict]

    @cached_property
    def example(self) -> Failure:
        failures = [self.execution.failures[test_id] for test_id in self.test_ids]
        error = Counter(failure.error for failure in failures).most_common(1)[0][0]
        return self.execution.told()[next(f.test_id for f in failures if f.error == error)]


@dataclass(eq=False)
class _Trouble:
    """What one execution brings to incidents."""

    execution: Execution
    in_burst: dict[str, _Member]
    defects: tuple[tuple[str, str], ...]
    """Each test and signature. Too few to stand out by their number, they may be alike."""
    grouped_as: "_Trouble | None" = None
    groups: list[_Member] = field(default_factory=list)

    def group_as(self, first: "_Trouble") -> list[_Member]:
        """`first` is the earliest with the same defects, whose text speaks for all."""
        if self.grouped_as is not first:
            alike = _alike(self) if first is self else [each.test_ids for each in first.groups]
            self.groups = [_Member(self.execution, e, Counter({"defect": len(e)})) for e in alike]
            self.grouped_as = first
        return self.groups


class IncidentFinder:
    """Remembers its work on each execution until it is told of a change there."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._changed: set[Execution] = set()
        self._troubles: dict[Execution, _Trouble] = {}
        self._recoveries: dict[tuple[_Member, _Member], bool] = {}
        self._incidents: dict[tuple[object, ...], Incident] = {}

    def note(self, changed: Iterable[Execution]) -> None:
        self._changed.update(changed)

    def find(self, bursts: Bursts, assessments: Mapping[str, Assessment]) -> list[Incident]:
        earliest = min((execution.time for execution in self._changed), default=np.inf)
        self._recoveries = {
            pair: recovered
            for pair, recovered in self._recoveries.items()
            if max(pair[0].execution.time, pair[1].execution.time) < earliest
        }
        for execution in self._changed:
            self._troubles.pop(execution, None)
            if trouble := _trouble_in(execution, bursts, assessments):
                self._troubles[execution] = trouble
        self._changed.clear()
        chains = [
            (cause, chain)
            for cause, seen in self._by_cause().items()
            for chain in self._chains(seen)
        ]
        chains.sort(key=lambda pair: pair[1][0].execution.time)
        self._incidents = {
            key: self._incidents.get(key) or _incident(cause, chain)
            for cause, chain in chains
            for key in [(cause, *chain)]
        }
        return list(self._incidents.values())

    def _by_cause(self) -> dict[str, list[_Member]]:
        by_cause: dict[str, list[_Member]] = defaultdict(list)
        cause_of: dict[tuple[str, str], str] = {}
        first_with: dict[object, _Trouble] = {}
        position = self._timeline.position
        for execution in sorted(self._troubles, key=lambda each: (each.time, position[each])):
            trouble = self._troubles[execution]
            for cause, member in trouble.in_burst.items():
                by_cause[cause].append(member)
            for member in trouble.group_as(first_with.setdefault(trouble.defects, trouble)):
                # A group is an earlier one again if any of its tests fails as it did there.
                marks = [(test, execution.failures[test].signature) for test in member.test_ids]
                cause = next(
                    (cause_of[each] for each in marks if each in cause_of), "".join(marks[0])
                )
                cause_of.update(dict.fromkeys(marks, cause))
                by_cause[cause].append(member)
        return by_cause

    def _chains(self, members: list[_Member]) -> list[list[_Member]]:
        """A cause that returns after it was gone is another incident, unless a branch kept it."""
        chains: list[list[_Member]] = []
        last_on_branch: dict[str, tuple[_Member, list[_Member]]] = {}
        for member in members:
            branch = member.execution.place.branch
            candidates = [last_on_branch[branch]] if branch in last_on_branch else []
            candidates += [(chains[-1][-1], chains[-1])] if chains else []
            chain = next((c for last, c in candidates if not self._recovered(last, member)), None)
            if chain is None:
                chains.append(chain := [])
            chain.append(member)
            last_on_branch[branch] = member, chain
        return chains

    def _recovered(self, before: _Member, after: _Member) -> bool:
        if (before, after) not in self._recoveries:
            self._recoveries[before, after] = _passed_between(before, after, self._timeline)
        return self._recoveries[before, after]


def _trouble_in(
    execution: Execution, bursts: Bursts, assessments: Mapping[str, Assessment]
) -> _Trouble | None:
    def verdict(test_id: str) -> Verdict:
        return assessments[test_id].findings.verdict(execution)

    in_burst = {
        cause: _Member(execution, test_ids, Counter(map(verdict, test_ids)))
        for cause, test_ids in (_in_burst(execution, bursts) if execution in bursts else {}).items()
    }
    defects = sorted(
        (test_id, failure.signature)
        for test_id, failure in execution.failures.items()
        if verdict(test_id) == "defect" and not cause_in(bursts, execution, test_id)
    )
    if len(defects) < FEWEST_TESTS:
        defects = []
    return _Trouble(execution, in_burst, tuple(defects)) if in_burst or defects else None


def _alike(trouble: _Trouble) -> list[list[str]]:
    test_ids = [test_id for test_id, _ in trouble.defects]
    if not test_ids:
        return []
    told = trouble.execution.told()
    groups: dict[int, list[str]] = defaultdict(list)
    for label, test_id in zip(group([told[each] for each in test_ids]), test_ids, strict=True):
        groups[label].append(test_id)
    return [each for each in groups.values() if len(each) >= FEWEST_TESTS]


def _in_burst(execution: Execution, bursts: Bursts) -> dict[str, list[str]]:
    tests: dict[str, list[str]] = defaultdict(list)
    for test_id in sorted(execution.failures):
        if cause := cause_in(bursts, execution, test_id):
            tests[cause].append(test_id)
    # A few stragglers beside a burst with a known cause are no incident of their own.
    if 2 * bursts[execution].sizes[MIXED] < len(bursts[execution].causes):
        tests.pop(MIXED, None)
    return tests


def _passed_between(before: _Member, after: _Member, timeline: Timeline) -> bool:
    """Whether most of the earlier one's tests passed between the two, where that tells."""
    at = timeline.position[before.execution]
    comparable = timeline.branches == timeline.branches[at]
    if before.execution.place.branch != after.execution.place.branch:
        comparable |= timeline.on_default
    comparable &= timeline.variants == timeline.variants[at]
    comparable &= (timeline.times > before.execution.time) & (timeline.times < after.execution.time)
    wanted, tests = ids_of(before.test_ids), set(before.test_ids)
    for later in (timeline.executions[each] for each in np.flatnonzero(comparable)):
        ran = np.count_nonzero(later.roster.holds(wanted))
        if 2 * (ran - len(later.failures.keys() & tests)) > len(tests):
            return True
    return False


def _incident(cause: str, chain: list[_Member]) -> Incident:
    verdicts: Counter[Verdict] = Counter()
    for member in chain:
        verdicts.update(member.verdicts)
    verdict = verdicts.most_common(1)[0][0]
    place, example = chain[0].execution.place, chain[0].example
    everyone = sorted({test_id for member in chain for test_id in member.test_ids})
    return Incident(
        incident_id=digest(cause, place.run_id, str(place.attempt), place.job),
        verdict=verdict,
        category=category_of(verdict, example.symptom),
        message=example.message,
        tests=len(everyone),
        test_ids=everyone[:1000],
        runs=list(dict.fromkeys(member.execution.place.run_id for member in chain))[:100],
    )
