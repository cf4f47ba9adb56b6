"""CPU seconds of the advisor's commands and of its service, on 600 reports of 2,000 tests.

python -m benchmarks.advice_speed [--reports N]
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import history
from flakeproof.run_folders import find_runs
from flakeproof.scan.reading import read_runs
from flakeproof_advisor.news import news_of
from flakeproof_advisor.results import results_of
from flakeproof_advisor.selection import rank
from flakeproof_advisor.store import Store, open_store
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.settings import Settings


def cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def service(runs: Path, data_dir: Path) -> None:
    """Its own work, without NATS."""
    bodies = [each.part.model_dump_json() for each in read_runs(find_runs([str(runs)]), "")]
    database, began = open_store(Settings(data_dir=data_dir)), time.process_time()
    for body in bodies:
        run = RunRecorded.parse(body)
        with database.writing(run.repo) as connection:
            Store(database, connection, run.repo).add(run)
        for results in results_of(run):
            results.model_dump_json()
    print(f"taking a run {(time.process_time() - began) / len(bodies):.4f}")
    for what, work in {
        "news": lambda s, h: list(news_of(s, h)),
        "ranking": lambda _, h: rank(h),
    }.items():
        began = time.process_time()
        with database.writing(run.repo) as connection:
            store = Store(database, connection, run.repo)
            work(store, store.history(["main"]))
        print(f"{what} {time.process_time() - began:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--reports", type=int, default=600)
    reports = parser.parse_args().reports
    with TemporaryDirectory() as scratch:
        runs = Path(scratch, "runs")
        for job in history(reports, 2000):
            job.save(runs / job.details["run_id"])
        service(runs, Path(scratch, "data"))
        for command in ("select", "slowdowns", "dependencies"):
            before = cpu_of_children()
            words = [sys.executable, "-m", "flakeproof", command, runs, "--json"]
            subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
            print(f"{command} {cpu_of_children() - before:.1f}")


if __name__ == "__main__":
    main()
