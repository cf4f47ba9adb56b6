"""Seeded histories of durations, with every kind of noise that CI has, and known doublings."""

from dataclasses import dataclass

import numpy as np

from flakeproof_advisor.history import Failed, Notes, Part, Place

VARIANTS = {"linux": 1.0, "windows": 2.2}


@dataclass
class Seeded:
    parts: list[list[Part]]
    """Those of each run."""
    names: dict[str, str]
    doubled: dict[tuple[str, str], tuple[int, int]]
    """By test id and variant: the run that doubled it, and the run that undid that."""
    usual: dict[tuple[str, str], float]
    noise: dict[str, float]


def commit_of(run: int) -> str:
    return f"c{run}"


def seeded(seed: int, tests: int = 300, runs: int = 150, loudest: float = 0.25) -> Seeded:
    rng = np.random.default_rng(seed)
    ids = [f"{number:016x}" for number in range(tests)]
    shape = runs, tests

    def some(share: float) -> np.ndarray:
        return rng.random(tests) < share

    # From under a millisecond to minutes.
    level = rng.normal(np.log(0.3), 2.0, tests)
    noise = np.exp(rng.uniform(np.log(0.03), np.log(loudest), tests))
    # A test that sleeps does not feel a slow runner, and one that computes feels it most.
    feel = np.where(some(0.1), 0, rng.uniform(0.7, 1.3, tests))
    drift = np.arange(runs)[:, None] * rng.normal(0, 0.002, tests) * some(0.3)
    cache_misses = rng.uniform(0.05, 0.3, tests) * some(0.03)
    absent = np.where(some(0.1), 0.3, 0.02)
    added = rng.integers(0, runs // 2, tests) * some(0.1)
    run = np.arange(runs)[:, None]
    # A tenth double. A quarter of those are reverted, and a third are slow on one variant only.
    start = np.where(some(0.1), np.maximum(added + 20, rng.integers(20, runs - 20, tests)), runs)
    end = np.where(some(0.25), start + rng.integers(15, 40, tests), 2 * runs)
    only = np.where(some(0.33), rng.integers(len(VARIANTS), size=tests), -1)
    sped_up = (run >= rng.integers(runs, size=tests)) & some(0.03) & (start == runs)

    result = Seeded([[] for _ in range(runs)], {i: f"t{i}" for i in ids}, {}, {}, {})
    result.noise = dict(zip(ids, noise.tolist(), strict=True))
    for number, (variant, pace) in enumerate(VARIANTS.items()):
        runner = rng.normal(0, 0.12, runs) + (rng.random(runs) < 0.08) * rng.uniform(0.4, 1.2, runs)
        bad_week = rng.integers(runs)
        runner[bad_week : bad_week + 12] += np.log(2)
        runner[rng.integers(runs) :] += rng.choice([-0.5, 0.5])  # Other machines, for good.
        own = level + np.log(pace) + rng.normal(0, 0.3, tests)
        hit = (start < runs) & np.isin(only, (-1, number))
        logs = (
            own
            + drift
            + runner[:, None] * feel
            + noise * rng.standard_t(3, shape)
            + (rng.random(shape) < 0.02) * rng.exponential(1.0, shape)
            + (rng.random(shape) < cache_misses) * np.log(2.5)
            + np.log(2) * (hit & (run >= start) & (run < end))
            - np.log(2) * sped_up
        )
        failed = rng.random(shape) < 0.01
        seconds = np.where(failed, 30, np.exp(logs.clip(max=9))).round(3).astype(np.float32)
        ran = (rng.random(shape) >= absent) & (run >= added)
        for test in np.flatnonzero(hit):
            result.doubled[ids[test], variant] = int(start[test]), int(end[test])
        result.usual |= {(i, variant): float(np.exp(own[n])) for n, i in enumerate(ids)}
        for at in range(runs):
            place = Place(str(at), 1, "", variant, commit_of(at), "main", False)
            lost = np.flatnonzero(failed[at] & ran[at])
            failures = [Failed(ids[test], False, "", "", None, "") for test in lost]
            notes = Notes(place=place, time=3600 * (at + 1), changed_files=[], failures=failures)
            roster = np.flatnonzero(ran[at]).astype(">u8").tobytes()
            result.parts[at].append(Part(notes, roster, seconds[at, ran[at]]))
    return result
