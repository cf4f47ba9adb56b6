"""Replays seeded histories run by run, and counts what `slowdowns` says after each.

python -m benchmarks.slowdowns [--seeds FIRST LAST] [--loudest NOISE]

Seeds under 100 are for choosing parameters. docs/slowdowns.md gives the method.
"""

import argparse
from collections import Counter

from benchmarks.durations import VARIANTS, Seeded, commit_of, seeded
from flakeproof_advisor.history import History
from flakeproof_advisor.slowdowns import find_slowdowns

RUNS_ALLOWED = 5


def replay(truth: Seeded) -> Counter[str]:
    count, false, first_said = Counter(), set(), {}
    for now in range(len(truth.parts)):
        parts = [part for run in truth.parts[: now + 1] for part in run]
        for found in find_slowdowns(History(parts, truth.names, ["main"])):
            key = found.test_id, found.variant
            start, end = truth.doubled.get(key, (len(truth.parts), 0))
            # A revert takes as long to notice as a slowdown does.
            if start <= now and (now < end or _runs(truth, key, end, now) <= RUNS_ALLOWED):
                first_said.setdefault(key, (now, found))
            else:
                false.add((*key, found.commit))
    count["test runs"] = sum(len(part.seconds) for run in truth.parts for part in run)
    count["false alarms"] = len(false)
    for key, (start, _) in truth.doubled.items():
        now, found = first_said.get(key, (None, None))
        groups = ["all", *(["of 10 ms or more"] if truth.usual[key] >= 0.01 else [])]
        in_time = found is not None and _runs(truth, key, start, now) <= RUNS_ALLOWED
        for group in groups:
            count[f"doublings, {group}"] += 1
            count[f"in time, {group}"] += in_time
        if found:
            count["found"] += 1
            count["in five runs of CI"] += now < start + RUNS_ALLOWED
            count["named"] += found.commit == commit_of(start)
            count["suspected"] += commit_of(start) in found.suspects
            count["suspects"] += len(found.suspects)
    return count


def _runs(truth: Seeded, key: tuple[str, str], first: int, last: int) -> int:
    """How often the test ran and passed."""
    parts = (run[list(VARIANTS).index(key[1])] for run in truth.parts[first : last + 1])
    return sum(
        bytes.fromhex(key[0]) in [part.roster[at : at + 8] for at in range(0, len(part.roster), 8)]
        and all(failed.test_id != key[0] for failed in part.notes.failures)
        for part in parts
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 109))
    parser.add_argument("--loudest", type=float, default=0.25)
    args = parser.parse_args()
    seeds = range(args.seeds[0], args.seeds[1] + 1)
    count = sum((replay(seeded(seed, loudest=args.loudest)) for seed in seeds), Counter())
    for group in ("all", "of 10 ms or more"):
        found, of = count[f"in time, {group}"], count[f"doublings, {group}"]
        print(f"doublings, {group}: {found} of {of} found within five runs ({found / of:.1%})")
    for what in ("in five runs of CI", "found"):
        print(f"{what}: {count[what] / count['doublings, all']:.1%}")
    false, runs = count["false alarms"], count["test runs"]
    print(f"false alarms: {false} in {runs:,} test runs ({false / runs * 1e4:.2f} in 10,000)")
    named, suspected, suspects = (
        count[k] / count["found"] for k in ("named", "suspected", "suspects")
    )
    print(f"commit named: {named:.1%}; among the suspects: {suspected:.1%}, of {suspects:.1f}")


if __name__ == "__main__":
    main()
