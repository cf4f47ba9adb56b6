"""A Docker engine that a test may stop: its own, or a proxy in front of the configured one."""

import os
import re
import signal
import socket
import subprocess
import threading
from contextlib import closing, suppress

import docker

from flakeproof_healer.sandbox.docker import LABEL
from tests.support.processes import eventually


class ProxiedEngine:
    def __init__(self, folder):
        self._path = folder / "docker.sock"
        self.host = f"unix://{self._path}"
        self._real = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
        self._open, self._created = [], set()

    def start(self):
        self._path.unlink(missing_ok=True)
        listener = socket.create_server(str(self._path), family=socket.AF_UNIX)
        self._open = [listener]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def stop(self):
        while self._open:
            with closing(self._open.pop(0)) as each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def containers(self):
        """The states of those that were made through this proxy."""
        with closing(docker.from_env()) as client:
            found = client.api.containers(all=True, filters={"label": LABEL})
        return [each["State"] for each in found if each["Id"].encode() in self._created]

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._open += [near, far]
                far.connect(self._real)
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self._created.update(re.findall(rb'\{"Id":"(\w{64})","Warnings"', data))
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)


class OwnEngine:
    """It needs root, and copies the image from the configured engine."""

    def __init__(self, folder, image):
        self._folder, self._image, self._process = folder, image, None
        self.host = f"unix://{folder}/docker.sock"

    def start(self):
        folder = self._folder
        places = [f"--data-root={folder}/data", f"--exec-root={folder}/run", f"-p{folder}/pid"]
        apart = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        command = ["dockerd", "--host", self.host, *places, *apart, "--cgroup-parent=/"]
        with (folder / "docker.log").open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        with closing(eventually(self._client, 300)) as client:
            if not client.images.list(self._image):
                with closing(docker.from_env()) as configured:
                    client.images.load(configured.images.get(self._image).save(named=True))

    def stop(self):
        self._process.send_signal(signal.SIGTERM)
        self._process.wait()

    def containers(self):
        with closing(self._client()) as client:
            return [each["State"] for each in client.api.containers(all=True)]

    def _client(self):
        assert self._process.poll() is None, (self._folder / "docker.log").read_text()[-1000:]
        with suppress(docker.errors.DockerException):
            return docker.DockerClient(self.host, timeout=600)
        return None
