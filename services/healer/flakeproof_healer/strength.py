"""Checks at run time that patched tests are as strict as they were."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from flakeproof_healer.runner import Condition, Edits, Fault, Trial

_LEAST_FAULTS = 8
_MOST_FAULTS = 60
_FAULT_SECONDS = 3
_TIMINGS = 3
_NOISE_SECONDS = 0.5


class Disproved(Exception):
    """The text says which check the patch failed."""


def lost_checks(before: Trial, after: Trial) -> list[tuple[str, str]]:
    """Each test and assertion that ran less often. Those of fixtures only have to run."""
    return [
        (test, check)
        for test, counts in before.checks.items()
        if test in after.checks and (not test or before.outcomes.get(test) == "passed")
        for check, count in counts.items()
        if after.checks[test][check] < (count if test else 1)
    ]


def disguised_sleep(
    seconds: Callable[[Edits], float], edits: Edits, delay: Condition
) -> Iterator[str]:
    """A wait for something that never happens outlasts the longest delay too.

    `seconds` is how long the test takes to pass when nothing is late, or 0 if it does not pass.
    """
    took = []
    for _ in range(_TIMINGS):
        took.append(seconds(edits))
        if took[-1] * 1000 <= 0.9 * max(delay.values):
            return
    if min(took) > min(seconds({}) for _ in range(_TIMINGS)) + _NOISE_SECONDS:
        yield "waits for a length of time, even when nothing is late"


def still_caught(faults: Iterable[Fault], edits: Edits) -> tuple[int, int]:
    """How many faults were seeded, and how many the patched test catches."""
    deadline = time.monotonic() + _FAULT_SECONDS
    seeded, missed = 0, []
    for fault in itertools.islice(faults, _MOST_FAULTS):
        if seeded >= _LEAST_FAULTS and time.monotonic() > deadline:
            break
        seeded += 1
        if not fault.is_caught(edits):
            missed.append(fault)
    for fault in missed:
        # Twice, in case the old test failed for its own, flaky, reasons.
        if fault.is_caught({}) and fault.is_caught({}):
            raise Disproved(
                f"the old test notices when {fault.description}, and the new one does not"
            )
    return seeded, seeded - len(missed)
