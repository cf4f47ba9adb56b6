"""The long fault run, with the real time-outs. It prints the table of docs/faults.md."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.faults import injection
from tests.faults.engines import OwnEngine, ProxiedEngine
from tests.faults.trial import Plan, World
from tests.support.postgres import postgres_server


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=100, help="of the busiest repository")
    parser.add_argument("--tests", type=int, default=200, help="in each run")
    parser.add_argument("--only", default="", help="only the faults whose names hold these words")
    parser.add_argument("--proxy", action="store_true", help="cut off Docker; needs no root")
    args = parser.parse_args()
    if args.runs < 40 or args.tests < 60:
        parser.error("it takes at least 40 runs of 60 tests")
    needed = (injection.stop_docker, injection.send_malformed, injection.fill_inbox)
    faults = {name: f for name, f in injection.LONG.items() if args.only in name or f in needed}
    runs = {"jira": args.runs, "github": args.runs // 2, "other": args.runs // 4}
    plan = Plan(faults, runs, args.tests, outage=5, quiet_seconds=6, one_by_one=True)
    image = os.environ.get("FLAKEPROOF_TEST_IMAGE", "python:3.12-slim")
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"The logs are in {folder}, which is kept if anything fails.", file=sys.stderr)
    engine = ProxiedEngine(folder) if args.proxy else OwnEngine(folder, image)
    with postgres_server() as postgres:
        findings = World(folder, args.seed, plan, postgres, engine, image).run()

    print("| Fault | Uploads accepted | Tries refused | Caught up after |\n|---|---|---|---|")
    for name, accepted, refused, seconds in sorted(findings.rows):
        print(f"| {name} | {accepted} | {refused} | {seconds:.0f} s |")
    print("\n" + ", ".join(f"{count:,} {what}" for what, count in findings.counts.items()))
    print("\n".join(findings.problems) or "Nothing differs, was sent twice, or was left behind.")
    if not findings.problems:
        shutil.rmtree(folder, ignore_errors=True)
    return bool(findings.problems)


if __name__ == "__main__":
    sys.exit(main())
