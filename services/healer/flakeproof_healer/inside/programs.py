"""Starts the programs that answer the healer's requests, and talks to them.

A program reads requests from one pipe, and answers each on another with lines of JSON, the events,
and then an empty line.
"""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

MOST_EVENT_BYTES = 64 << 20
_NURSERY_SECONDS = 60
_IMPORT = (
    "import sys; sys.path[0] = {!r}; from flakeproof_inside.bytecode import keep_in; "
    "keep_in({!r}); import flakeproof_inside.{} as module; "
)


class Process(Protocol):
    pid: int

    def poll(self) -> object:
        """None while it runs."""

    def wait(self) -> object: ...


class Launcher:
    """Makes processes for one module, in one environment."""

    def __init__(self, root: Path, module: str, variables: dict[str, str]) -> None:
        self._project = root / "project"
        self._source = _IMPORT.format(str(root / "tools"), str(root / "bytecode"), module)
        environment = dict(os.environ, HOME=str(root / "home"), TMPDIR=str(root / "tmp"))
        environment.update(variables, PYTHONDONTWRITEBYTECODE="1")
        environment["FLAKEPROOF_COPY"] = str(self._project)
        if (root / "supplied").exists():
            path = [str(root / "supplied"), environment.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
        self._environment = environment
        self._channel: socket.socket | None = None
        self.nursery: Process | None = None
        """An interpreter that has imported the module and none of the project, and only forks."""

    def start(self, arguments: list[str], pipes: list[int]) -> Process:
        """In a new interpreter. The pipes are for requests, events and output."""
        *passed, output = pipes
        return self._python(f"module.main(*{passed})", arguments, passed, output)

    def fork(self, arguments: list[str], pipes: list[int]) -> Process:
        """Like `start`, less the time of the imports, if the module has a nursery to offer."""
        if not self._channel:
            self._channel, theirs = socket.socketpair()
            self._channel.settimeout(_NURSERY_SECONDS)
            with theirs:
                call = f"module.serve({theirs.fileno()})"
                self.nursery = self._python(call, [], [theirs.fileno()], subprocess.DEVNULL)
        try:
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", pipes))]
            self._channel.sendmsg([b" "], rights)
            self._channel.sendall(json.dumps(arguments).encode() + b"\n")
            return _Fork(self._channel)
        except (OSError, ValueError):
            self._channel.close()
            self.nursery = None
            return self.start(arguments, pipes)

    def _python(self, call: str, arguments: list[str], passed: list[int], output: int) -> Process:
        return subprocess.Popen(
            [sys.executable, "-c", self._source + call, *arguments],
            cwd=self._project,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=passed,
            start_new_session=True,
        )


class _Fork:
    """It sends its id in ten digits, and its nursery a byte when it has ended."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self.pid = int(channel.recv(10))

    def poll(self) -> object:
        return select.select([self._channel], [], [], 0)[0] or None

    def wait(self) -> None:
        try:
            self._channel.recv(1)
        except OSError:
            self._channel.close()


class Program:
    def __init__(
        self, launch: Callable[[list[str], list[int]], Process], arguments: list[str]
    ) -> None:
        their_requests, requests = os.pipe()
        self._events, their_events = os.pipe()
        self._requests = os.fdopen(requests, "wb")
        self._output, their_output = os.pipe()
        self._tail = b""
        theirs = [their_requests, their_events, their_output]
        self._process = launch(arguments, theirs)
        for descriptor in theirs:
            os.close(descriptor)

    def tell(self, request: object) -> None:
        with suppress(BrokenPipeError):
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()

    def listen(self, patience: float) -> dict[str, Any]:
        received = bytearray(b"\n")
        sources = [0, self._events, self._output]
        heard, ended = time.monotonic(), ""
        while not ended:
            ready = select.select(sources, [], [], 0.05)[0]
            if 0 in ready:
                sys.exit()  # Nothing is sent during a request, so the healer is gone.
            for source in ready:
                chunk = os.read(source, 1 << 16)
                if not chunk:
                    sources.remove(source)
                elif source == self._output:
                    self._tail = (self._tail + chunk)[-8000:]
                else:
                    received += chunk
                    heard = time.monotonic()
            if received.endswith(b"\n\n"):
                ended = "done"
            elif len(received) > MOST_EVENT_BYTES:
                return {"ended": "flooded"}
            elif not ready and self._process.poll() is not None:
                ended = "exited"
            elif time.monotonic() - heard > patience:
                ended = "hung"
        events = [json.loads(line) for line in received.split(b"\n")[:-1] if line]
        whole_lines = self._tail.partition(b"\n")[2] if len(self._tail) == 8000 else self._tail
        return {"ended": ended, "events": events, "output": whole_lines.decode(errors="replace")}

    def end(self) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with suppress(BrokenPipeError):
            self._requests.close()
        os.close(self._events)
        os.close(self._output)
