"""APFD of `select` on the ABB Robotics history, each cycle ranked from earlier cycles alone.

python -m benchmarks.selection DATA_FOLDER [--first-half]

docs/selection.md gives the method.
"""

import argparse
import csv
import gzip
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.stats import rankdata

from flakeproof_advisor.history import History, part_of
from flakeproof_advisor.selection import rank
from flakeproof_ingest.recording import bundle_of, names_in, record
from flakeproof_shared.messages.runs import ResultsReported


def cycles_in(data: Path) -> list[list[dict[str, str]]]:
    cycles = defaultdict(list)
    with gzip.open(data / "iofrol-ci-history/runs.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            cycles[int(row["cycle"])].append(row)
    return [cycles[number] for number in sorted(cycles)]


def apfd(scores: list[float], failed: list[bool]) -> float:
    """The highest score runs first, and ties take their mean rank."""
    ranks = rankdata(-np.array(scores))
    return 1 - (ranks[failed].mean() - 0.5) / len(ranks)


def replay(cycles: list[list[dict[str, str]]]) -> dict[str, dict[int, float]]:
    """By method, then by cycle. A test that comes again within a cycle was retried."""
    parts, names, average = [], {}, defaultdict(lambda: 0.5)
    results = defaultdict(dict)
    for number, rows in enumerate(cycles):
        tests, failed = [row["test"] for row in rows], [row["failed"] == "1" for row in rows]
        if any(failed) and len(rows) > 5:
            place = {t.name: -n for n, t in enumerate(rank(History(parts, names, [])))}
            middle = np.median([place[test] for test in tests if test in place] or [0])
            for method, scores in {
                "select, unknown tests first": [place.get(test, 1) for test in tests],
                "select, unknown tests midway": [place.get(test, middle) for test in tests],
                "moving average": [average[test] for test in tests],
                "oracle": list(map(float, failed)),
            }.items():
                results[method][number] = apfd(scores, failed)
        outcomes = [
            {"name": test, "outcome": "failed" if fails else "passed"}
            for test, fails in zip(tests, failed, strict=True)
        ]
        bundle = bundle_of(ResultsReported(run_id=str(number), results=outcomes))
        durations = {row["test"]: int(row["duration"]) / 1000 for row in rows}
        for case in bundle.reports[0].cases:
            case.seconds = durations[case.name]
        parts.append(part_of(record("abb", bundle, "")))
        names |= names_in(bundle, set())
        for test, fails in zip(tests, failed, strict=True):
            average[test] = (average[test] + fails) / 2
    return results


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--first-half", action="store_true", help="for choosing parameters")
    args = parser.parse_args()
    cycles = cycles_in(args.data)
    half = len(cycles) // 2
    for method, scores in replay(cycles[:half] if args.first_half else cycles).items():
        spans = {
            "first half": [score for number, score in scores.items() if number < half],
            "second half": [score for number, score in scores.items() if number >= half],
            "all": list(scores.values()),
        }
        said = (f"{name} {mean(each):.3f} ({len(each)})" for name, each in spans.items() if each)
        print(f"{method:<30}", *said, sep="  ")


if __name__ == "__main__":
    main()
