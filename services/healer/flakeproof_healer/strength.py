"""Checks at run time that patched tests are as strict as they were."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from flakeproof_healer.runner import Condition, Edits, Fault, Provocation, Settings, Trial

_LEAST_FAULTS = 8
_MOST_FAULTS = 60
_FAULT_SECONDS = 3
_NOISE_SECONDS = 0.1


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
    seconds: Callable[[Provocation, Edits], float], run: Provocation, edits: Edits, delay: Condition
) -> Iterator[str]:
    """A real wait grows with the delay. One for what never happens just outlasts the longest.

    `seconds` is how long a run's test takes to pass, or 0 if it does not.
    """
    short, long = (milliseconds / 1000 for milliseconds in delay.values[-2:])

    def least(version: Edits, settings: Settings, enough: float = 0) -> float:
        delayed = replace(run, settings={**run.settings, **settings})
        took = seconds(delayed, version)
        return took if took <= enough else min(took, seconds(delayed, version))

    took = least(edits, {delay: delay.values[-2]}, enough=0.9 * long)
    if took <= 0.9 * long or took <= 1.1 * least({}, {}) + _NOISE_SECONDS:
        return
    if least(edits, {delay: delay.values[-1]}) - took < (long - short) / 2:
        yield "waits for a length of time, however late the work is"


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
