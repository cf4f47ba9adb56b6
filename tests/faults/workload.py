"""Seeded histories with flakes, a regression and an outage, as CI would upload them."""

import random
from dataclasses import dataclass

from tests.support.reports import junit

REGRESSION = "NameError: name 'total_of_{repo}' is not defined"
OUTAGE = "ConnectionRefusedError: [Errno 111] Connection refused to db.internal:5432"
VICTIM = "tests.test_money::test_prices_are_in_dollars"


@dataclass(frozen=True)
class Upload:
    repo: str
    details: dict
    body: bytes


def history(seed, repo, runs, tests, began):
    """Each run is two jobs. Every tenth has a report too large for a NATS message."""
    rng = random.Random(f"{seed} {repo}")
    names = [f"tests.test_{repo}_{number % 7}::test_{number}" for number in range(tests)]
    chosen = rng.sample(names, 8 + tests // 3)
    flaky, broken, exposed = chosen[:5], chosen[5:8], chosen[8:]
    outage, break_at = rng.randrange(2, runs // 2), rng.randrange(runs // 2 + 1, runs * 3 // 4 + 1)
    for run in range(runs):
        failures = {name: "TimeoutError: no reply" for name in flaky if rng.random() < 0.2}
        failures |= dict.fromkeys(exposed if run == outage else (), OUTAGE)
        failures |= dict.fromkeys(broken if run >= break_at else (), REGRESSION.format(repo=repo))
        for job in range(2):
            results = {name: failures.get(name) for name in names[job::2]}
            padding = 600_000 if (run % 10, job) == (3, 0) else 0
            yield Upload(repo, _details(run, began, job=f"part {job}"), junit(results, padding))


def bulky(repo, count, began):
    for run in range(count):
        yield Upload(repo, _details(run, began), junit({"t::bulk": None}, 400_000))


def repairable(commit, began):
    for attempt, message in enumerate(["assert 0", None], 1):
        details = _details(0, began, attempt=attempt) | {"commit": commit}
        yield Upload("shop", details, junit({VICTIM: message}))


def disordered(rng, uploads):
    """As they arrive: a tenth come late, and a tenth come again."""
    timed = []
    for place, upload in enumerate(uploads):
        timed.append((rng.uniform(place, len(uploads)) if rng.random() < 0.1 else place, upload))
        if rng.random() < 0.1:
            timed.append((rng.uniform(place, len(uploads)), upload))
    return [upload for _, upload in sorted(timed, key=lambda pair: pair[0])]


def _details(run, began, **more):
    where = {"commit": f"{run // 2:040x}", "branch": "main"}
    return {"run_id": str(run), "timestamp": began + run, **where, **more}
