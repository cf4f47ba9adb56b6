"""Real service processes, restarted when they die, and the calls that a user makes of them."""

import multiprocessing
import os
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import cycle
from pathlib import Path

import requests

from flakeproof.stack import SERVICES
from tests.support.nats_cluster import lasting_port
from tests.support.processes import eventually

TOKEN = "fp-for-the-fault-test-only-0123456789abcdef"
PATIENCE = 600

# A fork of a process that has imported the services starts in a tenth of the time.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(f"flakeproof_{name}.app" for name in SERVICES),
        *("flakeproof.commands.serve", "flakeproof_shared.runtime.process", "psycopg", "pytest"),
    ]
)


def _serve(words, variables, constants, log):
    os.setsid()  # As under `up`: Ctrl-C is for the test, which then ends them.
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.environ.clear()
    os.environ.update(variables)
    for path, value in constants.items():
        module, _, name = path.rpartition(".")
        assert hasattr(import_module(module), name), path
        setattr(import_module(module), name, value)
    sys.exit(import_module("flakeproof.main").main(words))


@dataclass
class Replica:
    service: str
    port: int
    folder: Path
    process: multiprocessing.Process | None = None
    """None when it is meant to be down."""
    log_from: int = 0

    @property
    def log(self):
        return self.folder.with_suffix(".log")

    def is_ready(self):
        return self.process and b'"event": "ready"' in self.log.read_bytes()[self.log_from :]


class Fleet:
    def __init__(self, folder, cluster, services, replicas, variables, constants):
        """Each replica has a data folder of its own, as if on a machine of its own."""
        self.cluster, self._variables, self._constants = cluster, variables, constants
        self.replicas = [
            Replica(name, lasting_port() if name == "api" else 0, folder / f"{name}-{number}")
            for name in services
            for number in range(replicas)
        ]
        self.held, self.crashes, self.answers = set(), [], Counter()
        self._doors = cycle([each.port for each in self.replicas if each.service == "api"])
        self._lock, self._ended = threading.Lock(), threading.Event()

    def kill(self, *services):
        """Every replica at once. They are started again unless the service is `held`."""
        with self._lock:
            victims = [each for each in self.replicas if each.service in services and each.process]
            for replica in victims:
                replica.process.kill()
            for replica in victims:
                replica.process.join()
                replica.process = None

    def wait_until_ready(self):
        eventually(lambda: self.crashes or all(r.is_ready() for r in self.replicas), PATIENCE)
        assert not self.crashes, self.crashes

    def call(self, method, route, **options):
        """To each replica of the API in turn. None if it is down."""
        url = f"http://127.0.0.1:{next(self._doors)}/api/v1/{route}"
        with suppress(requests.RequestException):
            headers = {"Authorization": f"Bearer {TOKEN}"}
            return requests.request(method, url, headers=headers, timeout=120, **options)
        return None

    def offer(self, upload):
        query = {"repo": upload.repo, **upload.details}
        answer = self.call("POST", "reports", params=query, data=upload.body)
        status = None if answer is None else answer.status_code
        assert status in (202, None) or (status == 503 and answer.headers["Retry-After"]), (
            answer.text
        )
        self.answers[status] += 1
        return answer

    def upload(self, upload):
        """Until it is accepted, and never after."""
        deadline = time.monotonic() + PATIENCE
        while not self.offer(upload):
            assert time.monotonic() < deadline and not self._ended.is_set(), "never accepted"
            time.sleep(0.3)

    def listed(self, route, **query):
        page = eventually(lambda: self.call("GET", route, params=query), PATIENCE).json()
        rest = self.listed(route, **query | {"cursor": page["next"]}) if page["next"] else []
        return page["items"] + rest

    def _tend(self):
        while not self._ended.wait(0.1):
            with self._lock:
                for replica in self.replicas:
                    if replica.process and replica.process.exitcode is not None:
                        self.crashes.append((replica.log.name, replica.log.read_text()[-500:]))
                        replica.process = None
                    if not replica.process and replica.service not in self.held:
                        self._start(replica)

    def _start(self, replica):
        replica.log.touch()
        replica.log_from = replica.log.stat().st_size
        own = {
            "FLAKEPROOF_NATS_URL": self.cluster.url_of(replica.service),
            "FLAKEPROOF_DATA_DIR": str(replica.folder),
            "FLAKEPROOF_CONFIG": os.devnull,
            "FLAKEPROOF_TOKEN": TOKEN,
            "FLAKEPROOF_PLACEHOLDER_KEY": TOKEN,
            "FLAKEPROOF_API_REQUESTS_PER_SECOND": "10000",
            "TMPDIR": str(replica.folder.parent),
        }
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("FLAKEPROOF", "ANTHROP"))}
        words = ["serve", replica.service, "--port", str(replica.port)]
        arguments = words, plain | own | self._variables, self._constants, replica.log
        replica.process = _FORKS.Process(target=_serve, args=arguments)
        replica.process.start()

    @contextmanager
    def running(self):
        tender = threading.Thread(target=self._tend)
        tender.start()
        try:
            yield self
        finally:
            self._ended.set()
            tender.join()
            self.kill(*SERVICES)
