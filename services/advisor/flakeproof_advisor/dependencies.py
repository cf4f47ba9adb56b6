"""Which outside services are degraded, since when, and which tests they take down."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from flakeproof_advisor.history import Execution, Failed, History
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.advice import DependencyKind, NamedTest, Outage

Endpoint = tuple[str, str, str]

LEAST_TESTS = 3
_TESTS_LISTED = 100
# A service that is only partly down lets some runs through. Those do not end its outage.
_RELAPSE_RUNS = 2
_RELAPSE_SECONDS = 3600


@dataclass
class _Stretch:
    hits: list[tuple[Execution, dict[int, Failed]]] = field(default_factory=list)
    tests: set[int] = field(default_factory=set)
    lanes: set[tuple[str, str]] = field(default_factory=set)
    """Each branch and variant that it struck."""
    clean: list[Execution] = field(default_factory=list)
    """Since the last hit, those in which its tests passed."""


def find_outages(history: History) -> list[Outage]:
    """Those that last come first, then the newest."""
    found = [
        (stretch.hits[0][0].time, _outage(history, endpoint, stretch, evidence))
        for endpoint, hits in _hits(history).items()
        for stretch in _stretches(history, hits)
        if (evidence := _evidence(history, stretch))
    ]
    found.sort(key=lambda pair: (pair[1].state != "degraded", -pair[0], pair[1].outage_id))
    return [outage for _, outage in found]


def _hits(history: History) -> dict[Endpoint, dict[Execution, dict[int, Failed]]]:
    hits: dict[Endpoint, dict[Execution, dict[int, Failed]]] = defaultdict(dict)
    for execution in history.by_time:
        ends = {test: f.endpoint for test, f in execution.failures.items() if f.endpoint}
        addressed = {end for end in ends.values() if end[2]}
        for test, end in ends.items():
            if not end[2]:
                # An error that names no address joins the one service in its run that fits.
                fitting = [other for other in addressed if end[1] in ("", other[1])]
                end = fitting[0] if len(fitting) == 1 else end
            hits[end].setdefault(execution, {})[test] = execution.failures[test]
    return {
        end: where
        for end, where in hits.items()
        if len(where) > 1 or max(map(len, where.values())) >= LEAST_TESTS
    }


def _stretches(history: History, hits: dict[Execution, dict[int, Failed]]) -> Iterator[_Stretch]:
    stretch = _Stretch()
    for execution in history.by_time:
        if failed := hits.get(execution):
            if stretch.clean and not _is_relapse(stretch, execution):
                yield stretch
                stretch = _Stretch()
            stretch.hits.append((execution, failed))
            stretch.tests.update(failed)
            stretch.lanes.add((execution.place.branch, execution.place.variant))
            stretch.clean = []
        elif stretch.hits and len(stretch.clean) <= _RELAPSE_RUNS and _clears(execution, stretch):
            stretch.clean.append(execution)
    if stretch.hits:
        yield stretch


def _is_relapse(stretch: _Stretch, execution: Execution) -> bool:
    is_soon = execution.time - stretch.hits[-1][0].time <= _RELAPSE_SECONDS
    return is_soon and len(stretch.clean) <= _RELAPSE_RUNS and len(stretch.tests) >= LEAST_TESTS


def _clears(execution: Execution, stretch: _Stretch) -> bool:
    """Only a pass shows that the service is back. A run without those tests shows nothing."""
    last, failed = stretch.hits[-1]
    is_sibling = execution.place[:2] == last.place[:2]
    if is_sibling or execution.place.variant not in {variant for _, variant in stretch.lanes}:
        return False
    ran = [test for test in failed if execution.ran(test)]
    return 2 * sum(test not in execution.failures for test in ran) > len(ran)


def _evidence(history: History, stretch: _Stretch) -> list[str]:
    """Nothing if one flaky test, or the code of one branch, explains it as well."""
    first = stretch.hits[0][0]
    most = max(len(failed) for _, failed in stretch.hits)
    branches = {branch for branch, _ in stretch.lanes}
    runs = len({execution.place.run_id for execution, _ in stretch.hits})
    before = history.by_time[: history.by_time.index(first)]
    if most < LEAST_TESTS and not (runs >= 3 and _were_steady(before, stretch.tests)):
        return []
    codes = {execution.code for execution, _ in stretch.hits}
    tests = stretch.tests
    same_code = any(
        each.code in codes
        and (each.place.branch, each.place.variant) in stretch.lanes
        and 2 * sum(each.ran(test) for test in tests if test not in each.failures) > len(tests)
        for each in history.by_time
    )
    is_private = len(branches) == 1 and not branches & history.default_branches
    if is_private and not same_code and _others_passed(history, stretch):
        return []
    evidence = [f"{len(tests)} test(s) could not use it, in {runs} run(s)"]
    if same_code:
        evidence.append("they also passed on the same code")
    if len(branches) > 1:
        evidence.append(f"it struck {len(branches)} branches")
    if len(evidence) == 1:
        began = first.place.commit[:12] or f"run {first.place.run_id}"
        evidence.append(f"nothing yet rules out the change in {began} as the cause")
    return evidence


def _were_steady(before: list[Execution], tests: set[int]) -> bool:
    lately = [each for each in before[-200:] if any(map(each.ran, tests))][-20:]
    return len(lately) >= 3 and not any(tests & each.failures.keys() for each in lately)


def _others_passed(history: History, stretch: _Stretch) -> bool:
    """Whether other branches could use the service meanwhile, or next."""
    since = history.by_time[history.by_time.index(stretch.hits[0][0]) :]
    branch = stretch.hits[0][0].place.branch
    return any(each.place.branch != branch and _clears(each, stretch) for each in since)


def _outage(history: History, end: Endpoint, stretch: _Stretch, evidence: list[str]) -> Outage:
    kind, product, address = end
    product = "" if product == kind and address else product
    first, last = stretch.hits[0][0], stretch.hits[-1][0]
    back = stretch.clean[0] if stretch.clean else None
    failures = [failed for _, hit in stretch.hits for failed in hit.values()]
    tests = sorted(stretch.tests, key=history.names.__getitem__)
    return Outage(
        outage_id=digest(*end, *map(str, first.place)),
        dependency=" at ".join(filter(None, [product, address])) or "an unnamed host",
        kind=cast(DependencyKind, kind),
        state="recovered" if back else "degraded",
        since=first.started,
        first_run=first.place.run_id,
        last_run=last.place.run_id,
        recovered=back.started if back else None,
        recovered_run=back.place.run_id if back else None,
        runs=len({execution.place.run_id for execution, _ in stretch.hits}),
        tests=len(tests),
        affected=[
            NamedTest(test_id=history.ids[test], name=history.names[test])
            for test in tests[:_TESTS_LISTED]
        ],
        message=next((each for each in failures if each.endpoint == end), failures[0]).message,
        signatures=sorted({each.signature for each in failures})[:1000],
        evidence=evidence,
    )
