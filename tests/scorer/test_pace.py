"""The scorer's pace, on a made-up clock."""

import math

from flakeproof_scorer.pace import Pace


def judgings(arrivals, costs):
    """The repository and starting time of each, given when each one's messages come."""
    pace, now, done = Pace(), 0.0, []
    coming = sorted((at, name) for name, times in arrivals.items() for at in times)
    while coming or pace.due < math.inf:
        now = max(now, min(pace.due, coming[0][0] if coming else math.inf))
        while coming and coming[0][0] <= now:
            pace.heard(coming.pop(0)[1], now)
        if name := pace.next(now):
            done.append((name, now))
            pace.judged(name, now, now := now + costs[name])
    return done


def test_runs_far_apart_are_judged_as_they_come():
    assert judgings({"shop": [1, 2, 3]}, {"shop": 0.05}) == [("shop", 1), ("shop", 2), ("shop", 3)]


def test_a_stream_is_judged_in_a_few_batches_and_soon_after_its_end():
    times = [at for _, at in judgings({"shop": [n / 100 for n in range(1000)]}, {"shop": 0.15})]
    assert 5 <= len(times) <= 10
    assert 9.99 <= times[-1] <= 9.99 + 0.15 + 0.5


def test_a_costly_stream_delays_another_repository_by_one_judging_at_most():
    arrivals = {"busy": [n / 10 for n in range(600)], "quiet": range(1, 60, 5)}
    done = judgings(arrivals, {"busy": 3, "quiet": 0.01})
    quiet = [at for name, at in done if name == "quiet"]
    assert all(0 <= at - came <= 3 for at, came in zip(quiet, arrivals["quiet"], strict=True))
    assert 3 * (len(done) - len(quiet)) < 0.5 * done[-1][1]


def test_nothing_waits_for_a_repository_that_could_not_be_judged():
    pace = Pace()
    pace.heard("shop", 0)
    pace.judged("shop", 0, 0.1, failed=True)
    pace.heard("shop", 1)
    pace.found_due(["shop"], 2)
    assert pace.due == math.inf
    pace.found_due(["shop"], 6)
    assert pace.next(6) == "shop"
