"""NATS servers on loopback, with the accounts and users that a deployment has."""

import asyncio
import json
import random
import signal
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress

import nats

from flakeproof.stack.nats_server import configuration
from flakeproof.stack.nats_users import ADMIN, USERS
from tests.support.processes import nats_server_path

_PASSWORD = "for-tests-only"
_given = set()


def lasting_port():
    """Below the ports that the system hands out, so that it stays free while its server is down."""
    while True:
        if (port := random.SystemRandom().randrange(12_000, 32_000)) not in _given:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                _given.add(port)
                return port


class NatsCluster:
    def __init__(self, folder, size):
        self.folder, self.processes = folder, {}
        self.ports = {f"n{number}": lasting_port() for number in range(size)}
        routes = {node: f"127.0.0.1:{lasting_port()}" for node in self.ports}
        folder.mkdir(parents=True, exist_ok=True)
        for node, port in self.ports.items():
            config = json.loads(configuration(port, folder / node, dict.fromkeys(USERS, _PASSWORD)))
            config["server_name"] = node
            if size > 1:
                others = [f"nats://{each}" for each in routes.values()]
                config["cluster"] = {"name": "tests", "listen": routes[node], "routes": others}
            (folder / f"{node}.conf").write_text(json.dumps(config, indent=1))

    def url_of(self, user):
        return ",".join(f"nats://{user}:{_PASSWORD}@127.0.0.1:{p}" for p in self.ports.values())

    @property
    def url(self):
        return self.url_of(ADMIN)

    def start(self, *nodes):
        for node in nodes or self.ports:
            with (self.folder / f"{node}.log").open("a") as log:
                command = [nats_server_path(), "--config", self.folder / f"{node}.conf"]
                self.processes[node] = subprocess.Popen(command, stderr=log)

    def stop(self, *nodes, how=signal.SIGKILL):
        stopping = [self.processes.pop(node) for node in nodes or list(self.processes)]
        for process in stopping:
            process.send_signal(how)
        for process in stopping:
            process.wait()

    @asynccontextmanager
    async def client(self):
        client = await nats.connect(
            self.url.split(","),
            error_cb=asyncio.Queue().put,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.2,
        )
        try:
            yield client.jetstream()
        finally:
            with suppress(nats.errors.Error, OSError):
                await client.close()

    def ask(self, question, seconds=300):
        """The result of `question(js)`, which is asked again while NATS cannot answer."""

        async def persist():
            async with asyncio.timeout(seconds), self.client() as js:
                while True:
                    with suppress(nats.errors.Error):
                        return await question(js)
                    await asyncio.sleep(0.3)

        return asyncio.run(persist())

    def leader_of(self, stream):
        async def leader(js):
            while not (name := (await js.stream_info(stream)).cluster.leader):
                await asyncio.sleep(0.3)
            return name

        return self.ask(leader)


@contextmanager
def nats_cluster(folder, size=3):
    cluster = NatsCluster(folder, size)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
