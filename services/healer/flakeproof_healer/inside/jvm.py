"""A JVM that runs our Host class, and answers its requests."""

from __future__ import annotations

import json
import os
import select
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .debugger import Debugger


class Jvm:
    def __init__(
        self, command: list[str], folder: Path, variables: dict[str, str], delay: int
    ) -> None:
        """Its threads start `delay` milliseconds late."""
        self._debugger = Debugger(delay) if delay else None
        command = [*command, self._debugger.option] if self._debugger else command
        their_requests, requests = os.pipe()
        self._events, their_events = os.pipe()
        self._requests = os.fdopen(requests, "wb")
        theirs = (their_requests, their_events)
        self.process = subprocess.Popen(
            [*command, "flakeproof.jvm.Host", *(f"/dev/fd/{pipe}" for pipe in theirs)],
            cwd=folder,
            env=dict(os.environ, **variables),
            stdout=subprocess.DEVNULL,
            pass_fds=theirs,
        )
        for pipe in theirs:
            os.close(pipe)
        self.uses = 0
        self.is_usable = True

    def ask(self, request: dict[str, list[str]], patience: float) -> list[dict[str, Any]]:
        """If it ends, or is silent for `patience` seconds, the last event says so."""
        self.uses += 1
        if self._debugger:
            self._debugger.tasks = 0
        lines = [f"{key} {value}\n" for key, values in request.items() for value in values]
        with suppress(BrokenPipeError):
            self._requests.write("".join([*lines, "\n"]).encode(errors="replace"))
            self._requests.flush()
        events: list[dict[str, Any]] = []
        rest = b""
        while not events or "reusable" not in events[-1]:
            is_ready = select.select([self._events], [], [], patience)[0]
            chunk = os.read(self._events, 1 << 16) if is_ready else b""
            if not chunk:
                self.end()
                return [*events, {"ended": "exited" if is_ready else "hung"}]
            *whole, rest = (rest + chunk).split(b"\n")
            events += [json.loads(line.decode(errors="replace")) for line in whole]
        if events.pop()["reusable"] != "true":
            self.end()
        return events

    def end(self) -> None:
        if self.is_usable:
            self.is_usable = False
            self.process.kill()
            self.process.wait()
            with suppress(BrokenPipeError):
                self._requests.close()
            os.close(self._events)
