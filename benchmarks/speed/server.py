"""`flakeproof up`, as CI and ops see it, with the CPU and memory of each of its processes."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import nats

from benchmarks.speed.timing import FLAKEPROOF
from flakeproof.demo.news import idle
from flakeproof.stack import SERVICES
from flakeproof_shared.runtime.queues import backlog
from flakeproof_shared.runtime.sweeping import SWEEP_SECONDS

_RUN_ID = re.compile(rb'"run_id":"(\d+)"')
_LAST_PAGE = re.compile(rb'"page":(\d+),"pages":\1,')
_PATIENCE = 600


@dataclass
class Load:
    wall: float
    """Until the last run had a public verdict."""
    cpu: Counter[str]
    """Of each process, until all had nothing left to do."""
    incidents: dict[str, float]
    """When each was first public."""


class Server:
    def __init__(self, process: subprocess.Popen[bytes], data_dir: Path, ready: float) -> None:
        self.data_dir, self.ready = data_dir, ready
        self.connection = json.loads((data_dir / "connection.json").read_text())
        self._folders = {}
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            words = Path(f"/proc/{child}/cmdline").read_text().split("\0")
            name = next((each for each in SERVICES if each in words), "nats-server")
            self._folders[name] = Path(f"/proc/{child}")

    def cpu(self) -> Counter[str]:
        used: Counter[str] = Counter()
        for name, folder in self._folders.items():
            ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:15]
            used[name] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return used

    def megabytes(self) -> dict[str, float]:
        """The most that each process has held so far."""
        return {
            name: int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
            for name, folder in self._folders.items()
        }

    def stored(self) -> Counter[str]:
        """The bytes of each database, its free pages and its log's new pages included."""
        sizes: Counter[str] = Counter()
        for file in self.data_dir.glob("*.db"):
            with closing(sqlite3.connect(file)) as database:
                size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                (sizes[file.stem],) = database.execute(size).fetchone()
        return sizes

    def load(self, repo: str, runs: Sequence[Path]) -> Load:
        """Uploads the runs one after another, as fast as they are taken."""
        return asyncio.run(self._load(repo, runs))

    def waits(self, repo: str, runs: Sequence[Path]) -> list[float]:
        """The seconds from each upload, on an idle pipeline, to its public verdicts. Sorted."""
        return sorted(asyncio.run(self._waits(repo, runs)))

    async def _load(self, repo: str, runs: Sequence[Path]) -> Load:
        async with await nats.connect(self.connection["nats_url"]) as client:
            incidents: dict[str, float] = {}

            async def note(message) -> None:
                incident_id = json.loads(message.data)["incident_id"]
                incidents.setdefault(incident_id, time.perf_counter() - began)

            await client.subscribe(f"flakeproof.public.incident.{repo}", cb=note)
            before, began = self.cpu(), time.perf_counter()
            await self._until_judged(client, repo, runs)
            wall = time.perf_counter() - began
            # Planning and advice follow at the next sweep, and are part of the cost.
            for pause in (SWEEP_SECONDS, 0):
                await idle(client.jetstream())
                while await backlog(client.jetstream(), "dispatcher"):
                    await asyncio.sleep(0.2)
                await asyncio.sleep(pause)
            return Load(wall, self.cpu() - before, incidents)

    async def _waits(self, repo: str, runs: Sequence[Path]) -> list[float]:
        waits = []
        async with await nats.connect(self.connection["nats_url"]) as client:
            for run in runs:
                began = time.perf_counter()
                await self._until_judged(client, repo, [run])
                waits.append(time.perf_counter() - began)
                await idle(client.jetstream())
                await asyncio.sleep(0.2)
        return waits

    async def _until_judged(self, client, repo: str, runs: Sequence[Path]) -> None:
        verdicts = await client.subscribe(f"flakeproof.public.verdict.{repo}")
        waiting = {int(run.name) for run in runs}

        async def listen() -> None:
            while waiting:
                head = (await verdicts.next_msg(_PATIENCE)).data[:300]
                if _LAST_PAGE.search(head):
                    waiting.discard(int(_RUN_ID.search(head)[1]))

        await asyncio.gather(asyncio.to_thread(self._upload, repo, runs), listen())
        await verdicts.unsubscribe()

    def _upload(self, repo: str, runs: Sequence[Path]) -> None:
        headers = {"Authorization": f"Bearer {self.connection['token']}"}
        with closing(HTTPConnection(self.connection["url"].removeprefix("http://"))) as api:
            for run in runs:
                query = urlencode({"repo": repo, **json.loads((run / "run.json").read_text())})
                report = (run / "junit.xml").read_bytes()
                api.request("POST", f"/api/v1/reports?{query}", report, headers)
                answer = api.getresponse()
                if (said := answer.read()) and answer.status != 202:
                    raise RuntimeError(f"an upload was refused: {said}")


@contextmanager
def running(data_dir: Path) -> Iterator[Server]:
    began = time.perf_counter()
    words = [FLAKEPROOF, "up", "--port", "0", "--data-dir", data_dir]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not (data_dir / "connection.json").exists():
                if process.poll() is not None:
                    raise SystemExit("`flakeproof up` did not start; run it to see why")
                time.sleep(0.02)
            yield Server(process, data_dir, time.perf_counter() - began)
        finally:
            process.terminate()
