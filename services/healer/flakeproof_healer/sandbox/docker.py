"""A locked-down container that shares nothing with the host but its input and output."""

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig

from flakeproof_healer.budget import Budget
from flakeproof_healer.sandbox import Connection, SandboxError

LABEL = "flakeproof.sandbox"
"""Its value is the Unix time by which the container should be gone."""
FOLDERS = {"/flakeproof-sandbox": "3g", "/tmp": "512m"}
MEMORY = "4g"
CPUS = 2
PIDS = 512
TROUBLE = (DockerException, OSError)
# Longer than a client waits to attach to a container and start it.
STARTING_SECONDS = 75


def unavailable(image: str) -> str | None:
    """Why a container of this image cannot start right now. Never pulls."""
    try:
        with closing(docker.from_env(timeout=3)) as client:
            client.images.get(image)
    except ImageNotFound:
        return f"the image {image} is not on this machine"
    except TROUBLE:
        return "no Docker engine answers"
    return None


def remove_abandoned() -> None:
    with suppress(*TROUBLE), closing(docker.from_env(timeout=3)) as client:
        _remove_abandoned(client.api)


def _remove_abandoned(api: docker.APIClient) -> None:
    """A healer cut off between creating and starting leaves a container that never ends."""
    for old in api.containers(all=True, filters={"label": LABEL, "status": "created"}):
        due = old["Labels"][LABEL]
        if due.isdigit() and time.time() > min(int(due), old["Created"] + STARTING_SECONDS):
            _remove(api, old["Id"])


class DockerSandbox:
    name = "docker"
    python = "python"

    def __init__(self, image: str) -> None:
        self.image = image

    @contextmanager
    def start(self, program: str, budget: Budget) -> Iterator[Connection]:
        try:
            client = budget.wait_for(lambda: docker.from_env(timeout=30))
        except TROUBLE:
            raise SandboxError("No Docker engine answers.") from None
        container = None
        try:
            budget.wait_for(lambda: self._prepare(client))
            container = self._create(client.api, program, budget)
            with _attach(client.api, container) as connection:
                client.api.start(container)
                yield connection
        except TROUBLE as error:
            detail = getattr(error, "explanation", None) or error
            raise SandboxError(f"Docker could not run the image {self.image}:\n{detail}") from None
        finally:
            if container:
                _remove(client.api, container)
            client.close()

    def _prepare(self, client: docker.DockerClient) -> None:
        _remove_abandoned(client.api)
        try:
            client.images.get(self.image)
        except ImageNotFound:
            client.images.pull(self.image)

    def _create(self, api: docker.APIClient, program: str, budget: Budget) -> str:
        limits = api.create_host_config(
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=MEMORY,
            memswap_limit=MEMORY,
            cpu_period=100_000,
            cpu_quota=100_000 * CPUS,
            pids_limit=PIDS,
            tmpfs={path: f"rw,exec,nosuid,nodev,mode=1777,size={n}" for path, n in FOLDERS.items()},
            log_config=LogConfig(type="none"),
            auto_remove=True,
            # As process 1, the program cannot be stopped or killed by the tests.
            init=False,
        )
        created = api.create_container(
            self.image,
            entrypoint=["python3"],
            command=["-c", program, *FOLDERS],
            user="65534:65534",
            working_dir="/",
            # Open and not detached: the engine closes the input when we go away.
            stdin_open=True,
            detach=False,
            healthcheck={"test": ["NONE"]},
            labels={LABEL: str(int(time.time() + budget.left) + 60)},
            # Otherwise the SDK passes on the proxies, and passwords, of ~/.docker/config.json.
            use_config_proxy=False,
            host_config=limits,
        )
        return str(created["Id"])


@contextmanager
def _attach(api: docker.APIClient, container: str) -> Iterator[Connection]:
    streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
    attached: Any = api.attach_socket(container, params=streams)
    raw = getattr(attached, "_sock", attached)
    raw.settimeout(None)

    def read(size: int) -> bytes:
        data = b""
        while len(data) < size and (more := raw.recv(size - len(data))):
            data += more
        return data

    def receive() -> bytes:
        header = read(8)
        return read(struct.unpack(">4xI", header)[0]) if len(header) == 8 else b""

    try:
        yield Connection(raw.sendall, receive)
    finally:
        with suppress(OSError):
            raw.shutdown(socket.SHUT_RDWR)
        attached._response.close()


def _remove(api: docker.APIClient, container: str) -> None:
    # The engine may be removing it already. Either way, return once it is gone.
    with suppress(*TROUBLE):
        api.remove_container(container, force=True, v=True)
    with suppress(*TROUBLE):
        api.wait(container, timeout=3, condition="removed")
