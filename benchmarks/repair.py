"""Heals the real flaky tests of flaky-python.csv, telling flakeproof only each test's name.

    python benchmarks/repair.py flaky-python.csv CHECKOUTS --out RESULTS

CHECKOUTS holds a folder for each repository, named as on GitHub, at the listed commit, with its
dependencies in `.venv`. The suites are other people's code: run this without a network.

Other flags go to `flakeproof heal`. To measure a model, set ANTHROPIC_API_KEY and add
--allow-model-code, on a machine that can be thrown away and that reaches only the API.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CAUSES = {
    "OD-Vic": {"polluted"},
    "OD-Brit": {"brittle"},
    "NIO": {"non_idempotent"},
    "ID": {"iteration_order", "clock"},
    "NOD": {"random", "timing", "clock", "iteration_order", "polluted"},
}


def read_cases(table: Path, checkouts: Path, only: list[str]) -> list[dict]:
    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["folder"] = checkouts.absolute() / row["repo"].partition("/")[2]
    return [row for row in rows if not only or row["repo"] in only]


def flakeproof(command: str, case: dict, *flags: str) -> dict:
    words = [command, case["test"], "--repo", str(case["folder"]), "--json", *flags]
    started = time.monotonic()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            [sys.executable, "-m", "flakeproof", *words], stdout=out, stderr=err
        )
        usage = os.wait4(process.pid, 0)[2]
        times = {"seconds": time.monotonic() - started, "cpu": usage.ru_utime + usage.ru_stime}
        answer, complaint = (os.pread(file.fileno(), 1 << 24, 0).decode() for file in (out, err))
    crash = {"outcome": "error", "reason": complaint[-1500:]}
    return {**(json.loads(answer) if answer else crash), **times}


def heal(case: dict, out: Path | None, flags: list[str]) -> dict:
    result = flakeproof("heal", case, "--no-memory", *flags) | {
        key: case[key] for key in ("repo", "test", "category")
    }
    print(
        f"{result['outcome']:15}{result['seconds']:6.1f} s  {case['repo']} {case['test']}",
        file=sys.stderr,
    )
    if out:
        with out.open("a") as file:
            file.write(json.dumps(result) + "\n")
    return result


def summarise(results: list[dict]) -> None:
    print(
        "| Category | Tests | Reproduced | Explained | Cause as labelled | `fixed` | `mitigated` |"
    )
    print("|---|" + "--:|" * 6)
    for category in [*CAUSES, "All"]:
        some = [result for result in results if category in ("All", result["category"])]
        found = [r for r in some if r.get("reproduce")]
        counts = [
            len(some),
            len(found),
            sum(bool(r["state"]) for r in found),
            sum(r["cause"] in CAUSES[r["category"]] for r in found),
            *(sum(r["outcome"] == outcome for r in some) for outcome in ("fixed", "mitigated")),
        ]
        print(f"| {category} | {' | '.join(map(str, counts))} |")
    if fixed := [result for result in results if result["outcome"] == "fixed"]:
        wall, cpu = (statistics.median(r[key] for r in fixed) for key in ("seconds", "cpu"))
        print(f"\nMedian from name to proven patch: {wall:.1f} s ({cpu:.1f} s of CPU)\n")
    if asked := [result for result in results if result.get("model_result")]:
        ends = Counter(result["model_result"] for result in asked)
        dollars = sum(result["dollars"] for result in asked)
        print(f"Left to the model: {len(asked)} {dict(ends)}, for ${dollars:.2f}\n")
    for result in results:
        if result["outcome"] != "fixed":
            print(f"- {result['repo']} {result['test']}: {result['outcome']}. {result['reason']}")


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("table", type=Path)
    flags.add_argument("checkouts", type=Path)
    flags.add_argument("--only", nargs="+", default=[], metavar="OWNER/NAME")
    return flags


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--out", type=Path, help="append each result, with its patch, as JSON")
    flags.add_argument("--jobs", type=int, default=1)
    args, passed_on = flags.parse_known_args()
    cases = read_cases(args.table, args.checkouts, args.only)
    with ThreadPoolExecutor(args.jobs) as pool:
        summarise(list(pool.map(lambda case: heal(case, args.out, passed_on), cases)))


if __name__ == "__main__":
    main()
