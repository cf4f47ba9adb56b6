"""How fast the API's queries and the dashboard's pages answer, with 10 million results stored.

python -m benchmarks.api [--runs N] [--tests N] [--requests N] [--data-dir DIR]

docs/api.md gives the method. A data folder that is filled already is used as it is.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from flakeproof.stack.supervisor import is_ready
from flakeproof_api.access.tokens import Tokens
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.read_model.writing import note
from flakeproof_shared.identity import digest, id_of_test
from flakeproof_shared.messages.advice import NamedTest, ResultsRecorded, TestsNamed
from flakeproof_shared.messages.verdicts import (
    FailureVerdict,
    IncidentObserved,
    RunCounted,
    Standing,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.settings import Settings
from tests.support.processes import BareNats, eventually, free_port

REPO = "acme/large"
DAYS = 30
FLAKE = "TimeoutError: waited {} ms for the element #cart-{} to become visible"
OUTAGE = "ConnectionRefusedError: could not connect to the database on port {}, try {}"
PATHS = [
    "/api/v1/runs",
    "/api/v1/runs?outcome=passed",
    "/api/v1/runs/{run}",
    "/api/v1/failures",
    "/api/v1/failures?verdict=defect",
    "/api/v1/tests",
    "/api/v1/tests?name=case_{number}",
    "/api/v1/tests/{flaky}",
    "/api/v1/tests/{flaky}/history",
    "/api/v1/tests/{test}/history?limit=500",
    "/api/v1/flakes",
    "/api/v1/modules",
    "/api/v1/trends",
    "/api/v1/search?q=timeouterror",
    "/api/v1/search?q=waited+{number}",
    "/api/v1/search?q=nowhere",
    "/api/v1/incidents",
    "/api/v1/quarantine",
    "/api/v1/health",
    "/",
    "/runs",
    "/run?id={run}",
    "/tests",
    "/tests/{flaky}",
    "/tests/{test}",
    "/flakes",
    "/search?q=visible",
    "/search?module=tests.area_{area}",
    "/incidents",
    "/quarantine",
    "/review",
    "/server",
]


def name_of(number):
    return f"tests.area_{number % 100}::test_case_{number}"


def history(runs, tests):
    """A month in one repository. A tenth of the tests flake, and every 50th run has an outage."""
    chance, now = random.Random(1), datetime.now(UTC)
    names = {id_of_test(name): name for name in map(name_of, range(tests + runs // 25))}
    ids, flaky = list(names), list(names)[: tests // 10]
    yield TestsNamed(repo=REPO, tests=[NamedTest(test_id=i, name=n) for i, n in names.items()])
    standing = {"status": "flaky", "flake_probability": 0.08, "evidence": ["it passed on a rerun"]}
    counts = {"interval": (0.05, 0.1), "runs": runs, "failures": 9, "since": None}
    yield StatusesChanged(
        repo=REPO,
        revision=1,
        tests=[
            Standing(test_id=i, name=names[i], signature=i, **standing, **counts) for i in flaky
        ],
    )
    for number in range(runs):
        # Every 25 runs, a test takes the place of another.
        ran = sorted(flaky + ids[len(flaky) + number // 25 :][: tests - len(flaky)])
        is_outage = number % 50 == 49
        failed = (
            chance.sample(ran, tests // 10) if is_outage else chance.sample(flaky, tests // 125)
        )
        job = {"commit": f"{chance.getrandbits(160):040x}", "attempt": 1}
        run = {"repo": REPO, "run_id": str(number), **job}
        run |= {"branch": f"topic-{number // 20}" if number % 3 else "main"}
        run |= {"started": now - timedelta(days=(DAYS - 1) * (1 - number / runs))}
        job |= {"job": "", "variant": ""}
        letters = dict.fromkeys(failed, "f")
        yield ResultsRecorded.model_construct(
            **run | job,
            part_id=digest(str(number)),
            offset=0,
            fork=False,
            test_ids=ran,
            outcomes="".join([letters.get(each, "p") for each in ran]),
            seconds=[0.1] * tests,
        )
        run |= {"revision": 1, "unreadable": []}
        totals = {"passed": tests - len(failed), "failed": len(failed), "skipped": 0}
        yield RunCounted(**run, **totals, passed_on_retry=0)
        kind, text = ("environment", OUTAGE) if is_outage else ("flaky", FLAKE)
        verdict = {"verdict": kind, "category": kind}
        same = {**job, **standing, **verdict, "decided_by": "history", "passed_on_retry": False}
        failures = [
            FailureVerdict(test_id=each, name=names[each], message=said, signature=each, **same)
            for each in failed
            for said in [text.format(chance.randrange(9999), chance.randrange(99))]
        ]
        yield VerdictIssued(**run, failures=failures)
        if is_outage:
            about = {"incident_id": digest(str(number)), "runs": [str(number)], "message": text}
            yield IncidentObserved(
                repo=REPO, revision=1, tests=len(failed), test_ids=failed, **about, **verdict
            )


def fill(data_dir, runs, tests):
    model, began = ReadModel(Settings(data_dir=data_dir)), time.process_time()
    with model.writing(REPO) as store:
        for message in history(runs, tests):
            note(store, message, datetime.now(UTC))
    print(f"filled in {time.process_time() - began:.0f} s of CPU", flush=True)


def cpu_of(process):
    """In milliseconds, over all of its threads."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(url, process, data_dir, args):
    chance, session, tokens = (
        random.Random(2),
        requests.Session(),
        Tokens(Settings(data_dir=data_dir)),
    )
    session.headers["Authorization"] = f"Bearer {tokens.lend()}"
    session.post(f"{url}/sign-in", {"code": tokens.link()}).raise_for_status()
    print(f"{'':44}{'median':>8}{'p95':>8}{'CPU p95':>9}  (ms)")
    for path in PATHS:
        walls, cpus = [], []
        for _ in range(args.requests):
            number = chance.randrange(args.tests)
            filled = path.format(
                run=chance.randrange(args.runs),
                number=number,
                area=number % 100,
                test=id_of_test(name_of(number)),
                flaky=id_of_test(name_of(number // 10)),
            )
            began, cpu = time.perf_counter(), cpu_of(process)
            answer = session.get(url + filled, params={"repo": REPO}, allow_redirects=False)
            walls.append(1000 * (time.perf_counter() - began))
            cpus.append(cpu_of(process) - cpu)
            assert answer.status_code == 200, (filled, answer.status_code)
        high = -(len(walls) // 20) - 1
        figures = sorted(walls)[len(walls) // 2], sorted(walls)[high], sorted(cpus)[high]
        print("{:44}{:8.0f}{:8.0f}{:9.0f}".format(path, *figures), flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--tests", type=int, default=2000)
    parser.add_argument("--requests", type=int, default=40)
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data_dir, results = args.data_dir or Path(scratch, "data"), args.runs * args.tests
        if not (data_dir / "api.db").exists():
            fill(data_dir, args.runs, args.tests)
        size = (data_dir / "api.db").stat().st_size
        print(f"{results:,} results in {size >> 20} MiB: {size / results:.1f} bytes each")
        nats, port = BareNats(scratch), free_port()
        nats.start()
        serve = ["-m", "flakeproof", "serve", "api", f"--port={port}", f"--data-dir={data_dir}"]
        env = {"FLAKEPROOF_NATS_URL": nats.url, "FLAKEPROOF_API_REQUESTS_PER_SECOND": "10000"}
        process = subprocess.Popen([sys.executable, *serve], env=os.environ | env)
        try:
            eventually(lambda: is_ready(port), 180)
            measure(f"http://127.0.0.1:{port}", process, data_dir, args)
        finally:
            process.terminate()
            process.wait()
            nats.stop()


if __name__ == "__main__":
    main()
