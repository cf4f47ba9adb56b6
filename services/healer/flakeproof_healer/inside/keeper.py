"""The sandbox's main process: answers each line of JSON, and cleans up when its input ends.

It runs one program at a time. That program reads requests from one pipe, and answers each on
another with lines of JSON, the events, and then an empty line.
"""

from __future__ import annotations

import importlib.util
import json
import os
import select
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import generated, processes
from .files import Snapshot, remove, remove_strays

MARK = b"\x1eflakeproof:"
"""Starts a reply, to tell it from the interpreter's own warnings."""
MOST_EVENT_BYTES = 64 << 20
_RUN = (
    "import sys; sys.path[0] = {!r}; from flakeproof_inside.bytecode import keep_in; "
    "keep_in({!r}); from flakeproof_inside.{} import main; main({}, {})"
)


class Program:
    def __init__(
        self, root: Path, module: str, arguments: list[str], variables: dict[str, str]
    ) -> None:
        their_requests, requests = os.pipe()
        self._events, their_events = os.pipe()
        self._requests = os.fdopen(requests, "wb")
        self._output, their_output = os.pipe()
        self._tail = b""
        environment = dict(os.environ, HOME=str(root / "home"), TMPDIR=str(root / "tmp"))
        environment.update(variables, PYTHONDONTWRITEBYTECODE="1")
        environment["FLAKEPROOF_COPY"] = str(root / "project")
        if (root / "supplied").exists():
            path = [str(root / "supplied"), environment.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
        folders = str(root / "tools"), str(root / "bytecode")
        source = _RUN.format(*folders, module, their_requests, their_events)
        self._process = subprocess.Popen(
            [sys.executable, "-c", source, *arguments],
            cwd=root / "project",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=(their_requests, their_events),
            start_new_session=True,
        )
        for descriptor in (their_requests, their_events, their_output):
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


class Keeper:
    def __init__(self, root: Path, other_folders: list[Path]) -> None:
        self._root = root
        self._folders = [root / "project", root / "home", root / "tmp"]
        for folder in (*self._folders, root / "store"):
            folder.mkdir()
        self._folders += other_folders
        # Ends pytest's search for settings and conftest files above the project.
        (root / "pytest.ini").write_text("[pytest]\n")
        self._program: Program | None = None
        self._pristine: Snapshot | None = None
        self._started: Snapshot | None = None
        self._kept: set[int] = set()
        self._edit_time = int(time.time())

    def limit(self, seconds: int) -> None:
        signal.alarm(min(seconds, 2**31 - 1))

    def unpack(self, into: str, size: int) -> None:
        with tempfile.TemporaryFile(dir=self._root) as file:
            while file.tell() < size:
                chunk = sys.stdin.buffer.read(min(size - file.tell(), 1 << 20))
                if not chunk:
                    sys.exit()
                file.write(chunk)
            file.seek(0)
            with tarfile.open(fileobj=file) as tar:
                # The healer wrote this archive. Newer Pythons would refuse its links.
                tar.extraction_filter = lambda member, path: member
                tar.extractall(self._root / into)
        if into == "project":
            generated.add_to(self._root / into)

    def find_module(self, name: str) -> dict[str, Any]:
        return {"events": [{"found": name}] if importlib.util.find_spec(name) else []}

    def start(
        self,
        module: str,
        arguments: list[str],
        variables: dict[str, str],
        edits: dict[str, str | None],
        patience: float,
    ) -> dict[str, Any]:
        self.end_program()
        if self._started:
            self._started.discard()
        self._pristine = self._pristine or Snapshot(self._folders, self._root / "store")
        self._pristine.restore()
        for name, text in edits.items():
            path = self._root / "project" / name
            if text is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            path.chmod(path.stat().st_mode | 0o200)
            path.write_bytes(text.encode("latin-1"))
            # Bytecode is trusted while its source has the same size and second.
            self._edit_time += 1
            os.utime(path, (self._edit_time, self._edit_time))
        self._program = Program(self._root, module, arguments, variables)
        reply = self._program.listen(patience)
        self._started = Snapshot(self._folders, self._root / "store", self._pristine)
        self._kept = processes.descendants()
        return reply

    def ask(self, request: object, patience: float) -> dict[str, Any]:
        assert self._program and self._started
        self._started.restore()
        remove_strays(self._root)
        self._program.tell(request)
        reply = self._program.listen(patience)
        if reply["ended"] == "done":
            # A program may keep what it has started, such as a warm JVM.
            kept = {pid for event in reply["events"] for pid in event.get("keep", ())}
            processes.end_all_but(self._kept | kept)
        else:
            self.end_program()
        return reply

    def end_program(self) -> None:
        program, self._program = self._program, None
        if program:
            program.end()
        processes.end_all_but(set())
        remove_strays(self._root)


def main() -> None:
    root, *other_folders = (Path(folder).resolve() for folder in sys.argv[1:])
    processes.adopt_orphans()
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(
            number, lambda *_: sys.exit("The sandbox was told to end, or ran out of time")
        )
    keeper = Keeper(root, other_folders)
    try:
        for line in sys.stdin.buffer:
            request = json.loads(line)
            reply = getattr(keeper, request.pop("op"))(**request) or {}
            sys.stdout.buffer.write(MARK + json.dumps(reply).encode() + b"\n")
            sys.stdout.buffer.flush()
    finally:
        keeper.end_program()
        with suppress(OSError):  # In a container, the root is a mount point.
            remove(root)
