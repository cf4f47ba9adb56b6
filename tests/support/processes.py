"""The real command, and real servers."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import nats
import requests

from flakeproof.demo.news import idle
from flakeproof.stack.nats_server import find_nats_server
from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings
from tests.support.components import require

COMMAND = [sys.executable, "-m", "flakeproof"]


def flakeproof(*words, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, words)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=240,
        **options,
    )


def eventually(probe, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def status_of(url):
    try:
        return requests.get(url, timeout=10).status_code
    except requests.ConnectionError:
        return None


def nats_server_path():
    try:
        return find_nats_server()
    except BadInput:
        require(False, "nats-server")


def processes_naming(text):
    """Command lines by process id."""
    listing = subprocess.check_output(["ps", "-eww", "-o", "pid=,args="], text=True)
    rows = (line.strip().split(" ", 1) for line in listing.splitlines())
    return {int(pid): words for pid, words in rows if str(text) in words}


class BareNats:
    """A nats-server with its default limits."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.command = [
            nats_server_path(),
            "-js",
            "-a",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-sd",
            folder,
        ]

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)

        def listens():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listens)

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Server:
    """`flakeproof up`, seen as its users see it."""

    def __init__(self, process, data_dir):
        self.process, self.data_dir = process, Path(data_dir)
        self.connection = json.loads((self.data_dir / "connection.json").read_text())

    def run(self, *words, **options):
        return flakeproof(*words, env={"FLAKEPROOF_DATA_DIR": str(self.data_dir)}, **options)

    def post(self, route, data, token=None, **query):
        headers = {"Authorization": f"Bearer {token or self.connection['token']}"}
        url = f"{self.connection['url']}/api/v1/{route}"
        return requests.post(url, data=data, params=query, headers=headers, timeout=60)

    @cached_property
    def review_token(self):
        return Tokens(Settings(data_dir=self.data_dir)).create(
            f"reviewer {uuid4().hex[:4]}", ["review"]
        )

    def review(self, route, body=None, token=None, **query):
        """A POST if there is a body."""
        headers = {"Authorization": f"Bearer {token or self.review_token}"}
        url, method = f"{self.connection['url']}/api/v1/{route}", "POST" if body else "GET"
        return requests.request(method, url, json=body, params=query, headers=headers, timeout=60)

    def actions(self, repo, **query):
        return self.review("actions", repo=repo, **query).json()["items"]

    @asynccontextmanager
    async def client(self, **options):
        client = await nats.connect(self.connection["nats_url"], **options)
        try:
            yield client
        finally:
            await client.close()

    def publish(self, subject, body, **headers):
        async def send():
            async with self.client() as client:
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                await client.jetstream().publish(subject, data, headers=headers or None)

        asyncio.run(send())

    def public(self, kind, repo):
        """All that has been published, once the pipeline is idle."""

        async def read():
            async with self.client() as client, asyncio.timeout(180):
                js = client.jetstream()
                await idle(js)
                subscription = await js.pull_subscribe(f"flakeproof.public.{kind}.{repo}")
                count = (await subscription.consumer_info()).num_pending
                return [json.loads((await subscription.fetch(1))[0].data) for _ in range(count)]

        return asyncio.run(read())

    def verdicts(self, repo):
        """The highest revision of each run."""
        ordered = sorted(self.public("verdict", repo), key=lambda verdict: verdict["revision"])
        return {verdict["run_id"]: verdict for verdict in ordered}

    def dead_letters(self):
        return json.loads(self.run("dead-letters", "list", "--json").stdout)["dead_letters"]


@contextmanager
def up(data_dir, **env):
    nats_server_path()
    process = subprocess.Popen(
        [*COMMAND, "up", "--port", "0", "--data-dir", str(data_dir)],
        env={**os.environ, **env},
        stdout=subprocess.DEVNULL,
    )
    try:
        eventually(
            lambda: (data_dir / "connection.json").exists() or process.poll() is not None, 120
        )
        yield Server(process, data_dir)
    finally:
        process.terminate()
        process.wait(60)
