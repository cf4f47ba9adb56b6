"""How many repositories get a working test environment, with no model, and how fast.

    python benchmarks/environments.py CHECKOUTS [--flaky flaky-python.csv] [--results FILE]

CHECKOUTS holds one folder for each repository. Every third, by name, was held out while the rules
were written, and is also counted apart. Settings are read as for `flakeproof env build`; give it
an empty data folder and an engine with no earlier builds, or it measures the cache.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def build(checkout):
    command = [sys.executable, "-m", "flakeproof", "env", "build", checkout, "--no-model", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True)
    if not finished.stdout:
        return {"built": False, "seconds": 0, "step": finished.stderr.strip().splitlines()[-1]}
    return json.loads(finished.stdout)


def ran(node_id, result):
    """Whether the report has this very test, passed or failed."""
    file, _, name = node_id.rpartition("::")
    results = Path(result["logs"], "results.txt").read_text() if result["built"] else ""
    return any(
        line.endswith(f"::{name}") and Path(file.partition("::")[0]).stem in line
        for line in results.splitlines()
        if not line.startswith("skipped")
    )


def summary(title, results):
    built = [each for each in results if each["built"]]
    seconds = statistics.median(each["seconds"] for each in results)
    passed, tests = (sum(each[key] for each in built) for key in ("passed", "tests"))
    flaky = [each for result in results for each in result["flaky_tests_ran"]]
    print(
        f"{title}: {len(built)} of {len(results)} built, "
        f"{sum(not each['repairs'] for each in built)} with no repair, "
        f"{sum(not each['failed'] for each in built)} with no failing test; "
        f"median {seconds:.0f} s; {passed} of {tests} tests passed"
        + (f"; {sum(flaky)} of {len(flaky)} known flaky tests ran" if flaky else "")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", type=Path)
    parser.add_argument(
        "--flaky", type=Path, help="also check that these tests are among those run"
    )
    parser.add_argument("--part", choices=["tuning", "held-out"])
    parser.add_argument("--results", type=Path, help="JSON lines; a run resumes from them")
    args = parser.parse_args()

    flaky = defaultdict(list)
    for row in csv.DictReader(args.flaky.read_text().splitlines()) if args.flaky else ():
        flaky[row["repo"].split("/")[1]].append(row["test"])
    lines = args.results.read_text().splitlines() if args.results and args.results.exists() else []
    known = {each["name"]: each for each in map(json.loads, lines)}
    results = []
    for number, checkout in enumerate(sorted(args.checkouts.glob("*/")), 1):
        part = "tuning" if number % 3 else "held-out"
        if args.part not in (None, part):
            continue
        if not (result := known.get(checkout.name)):
            result = {"name": checkout.name, "part": part, **build(checkout)}
            result["flaky_tests_ran"] = [ran(test, result) for test in flaky[checkout.name]]
            if args.results:
                with args.results.open("a") as file:
                    print(json.dumps(result), file=file)
        results.append(result)
        outcome = f"{result['passed']}/{result['tests']}" if result["built"] else "NOT BUILT"
        detail = "; ".join(result["repairs"]) if result["built"] else result["step"][:80]
        print(f"{checkout.name:24}{part:10}{outcome:>12}{result['seconds']:6.0f} s  {detail}")
        sys.stdout.flush()
    summary("All", results)
    if not args.part and len(results) >= 3:
        summary("Held out", [each for each in results if each["part"] == "held-out"])


if __name__ == "__main__":
    main()
