"""Heals real order-dependent and non-idempotent Java tests, told only each test's name.

    python benchmarks/repair_java.py pr-data.csv CHECKOUTS --out RESULTS

pr-data.csv is IDoFT's. Projects with one module are taken in its order, at most 3 tests each,
until 20 tests build. CHECKOUTS holds a folder NAME-COMMIT (7 digits) for each, in which
`mvn process-test-classes` has been run. Tests that RESULTS already holds are not run again.
The suites are other people's code: run this without a network.
"""

import csv
import json
import statistics
from collections import defaultdict
from pathlib import Path

from repair import heal, parser

CATEGORIES = {"OD", "OD-Vic", "OD-Brit", "NIO"}
TESTS_OF_A_PROJECT = 3


def select(table: Path, checkouts: Path, count: int) -> list[dict]:
    with table.open(newline="") as file:
        projects = defaultdict(list)
        for url, *row in list(csv.reader(file))[1:]:
            projects[url.split("/", 3)[3]].append(row)
    cases = []
    for repo, rows in projects.items():
        if any(module != "." for _, module, *_ in rows):
            continue
        wanted = [row for row in rows if set(row[3].split(";")) <= CATEGORIES]
        for commit, _, name, category, *_ in wanted[:TESTS_OF_A_PROJECT]:
            if len(cases) == count:
                return cases
            folder = checkouts.absolute() / f"{repo.partition('/')[2]}-{commit[:7]}"
            test = "#".join(name.rsplit(".", 1))
            if any(folder.glob("target/test-classes/**/*.class")):
                cases.append({"repo": repo, "test": test, "category": category, "folder": folder})
            else:
                print(f"Dropped, as it is not built: {repo} {test}")
    return cases


def summarise(results: list[dict]) -> None:
    print("\n| Project | Test | Outcome | Cause | State | CPU s |\n|---|---|---|---|---|--:|")
    for r in results:
        facts = [r["outcome"], r.get("cause") or "", r.get("state") or "", f"{r['cpu']:.0f}"]
        print(f"| {r['repo']} | {r['test'].rpartition('.')[2]} | {' | '.join(facts)} |")
    fixed = [r for r in results if r["outcome"] == "fixed"]
    print(
        f"\nOf {len(results)} tests, {sum(bool(r.get('reproduce')) for r in results)} reproduced, "
        f"{sum(bool(r.get('state')) for r in results)} explained, {len(fixed)} fixed."
    )
    if fixed:
        print(f"Median CPU time of a fix: {statistics.median(r['cpu'] for r in fixed):.0f} s")


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--out", type=Path, help="append each result, with its patch, as JSON")
    flags.add_argument("--count", type=int, default=20, help="how many tests to select")
    args = flags.parse_args()
    cases = select(args.table, args.checkouts, args.count)
    lines = args.out.read_text().splitlines() if args.out and args.out.exists() else []
    known = {result["test"]: result for result in map(json.loads, lines)}
    summarise(
        [
            known.get(case["test"]) or heal(case, args.out, ["--sandbox", "local"])
            for case in cases
            if not args.only or case["repo"] in args.only
        ]
    )


if __name__ == "__main__":
    main()
