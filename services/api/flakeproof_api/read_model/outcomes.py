"""How a run ended and what its flakes cost, from its failures, jobs and logs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flakeproof_shared.job_failures import Place, may_be_one_job, own_failures, place_of
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.vocabulary import GRAVEST_FIRST, Verdict


class Fault(NamedTuple):
    """A failed test, or a job that failed with no failed test."""

    attempt: int
    job: str
    variant: str
    verdict: Verdict
    name: str
    test_id: str | None
    passed_on_retry: bool
    cleared: bool = False


def faults_of_logs(
    logs: Sequence[LogJudged], tests: Sequence[Fault], ran: Iterable[Place], attempt: int
) -> list[Fault]:
    """`ran` is each job that has results, and `attempt` is the run's latest."""
    heard_of = {*ran, *map(place_of, logs)}
    faults = []
    for log in own_failures(logs, tests):
        place = place_of(log)
        ran_again = any(each[0] > log.attempt and may_be_one_job(each, place) for each in heard_of)
        # A job without tests sends nothing when it passes, so only an excusable fault lapses.
        lapsed = log.verdict in ("environment", "flaky") and log.attempt < attempt
        faults.append(
            Fault(*place, log.verdict, log.job or "the job", None, False, ran_again or lapsed)
        )
    return faults


def gravest(faults: Sequence[Fault]) -> Fault | None:
    return min(
        faults,
        key=lambda fault: (fault.cleared, GRAVEST_FIRST.index(fault.verdict), fault.name),
        default=None,
    )


def costs(faults: Sequence[Fault], took: Mapping[Place, int]) -> dict[str, tuple[int, int]]:
    """For each test that flaked, the builds that it failed and the milliseconds that it lost.

    A flake costs nothing in an attempt that something else would have failed anyway. The key ""
    holds the run's own total, in which a build that two flakes failed counts once.
    """
    failing = [fault for fault in faults if not fault.passed_on_retry]
    doomed = {fault.attempt for fault in failing if fault.verdict != "flaky" or not fault.test_id}
    culprits: dict[Place, set[str]] = defaultdict(set)
    for fault in failing:
        if fault.attempt not in doomed and fault.test_id:
            culprits[place_of(fault)].add(fault.test_id)
    attempts: dict[str, set[int]] = defaultdict(set)
    lost = {fault.test_id: 0 for fault in faults if fault.verdict == "flaky" and fault.test_id}
    for place, test_ids in culprits.items():
        for payer, shares in [("", 1), *((test_id, len(test_ids)) for test_id in test_ids)]:
            attempts[payer].add(place[0])
            lost[payer] = lost.get(payer, 0) + took.get(place, 0) // shares
    return {payer: (len(attempts[payer]), time) for payer, time in lost.items()}
