"""How long a quiet repository's report takes while another has thousands waiting.

python -m benchmarks.backlog [REPORTS]
"""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

import nats

from benchmarks.speed.server import running
from flakeproof.stack import SERVICES
from flakeproof_shared.runtime.queues import backlog

TESTS, QUIET = 500, 5


def event(run: int) -> bytes:
    results = [
        {"name": f"test_{number}", "outcome": "passed" if (number + run) % 97 else "failed"}
        for number in range(TESTS)
    ]
    return json.dumps({"run_id": run, "commit": f"{run:040x}", "results": results}).encode()


async def measure(url: str, reports: int) -> None:
    events = [event(run) for run in range(reports)]
    async with await nats.connect(url) as client:
        js = client.jetstream(timeout=60)
        for start in range(0, reports, 50):
            some = events[start : start + 50]
            await asyncio.gather(*(js.publish("flakeproof.in.results.busy", each) for each in some))
        for number in range(QUIET):
            verdicts = await client.subscribe(f"flakeproof.public.verdict.quiet{number}")
            began = time.perf_counter()
            await js.publish(f"flakeproof.in.results.quiet{number}", events[0])
            await verdicts.next_msg(600)
            seconds = time.perf_counter() - began
            waiting = sum([await backlog(js, name) for name in SERVICES])
            print(f"a verdict after {seconds:.1f} s, with {waiting:,} messages still waiting")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running(Path(folder, "data")) as server:
        asyncio.run(measure(server.connection["nats_url"], int([*sys.argv, 5000][1])))
