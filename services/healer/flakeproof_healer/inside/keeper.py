"""The sandbox's main process: answers each line of JSON, and cleans up when its input ends.

It runs one program at a time.
"""

from __future__ import annotations

import importlib.util
import json
import os
import signal
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import generated, processes
from .files import Snapshot, remove, remove_strays
from .programs import Launcher, Program

MARK = b"\x1eflakeproof:"
"""Starts a reply, to tell it from the interpreter's own warnings."""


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
        self._launchers: dict[str, Launcher] = {}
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
        warm: bool,
    ) -> dict[str, Any]:
        self.end_program()
        if self._started:
            self._started.discard()
        self._pristine = self._pristine or Snapshot(self._folders, self._root / "store")
        self._pristine.restore()
        for name, text in edits.items():
            path = self._root / "project" / name
            # A file that comes or goes may change what the nursery's own imports would find.
            warm = warm and text is not None and path.exists()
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
        launcher = Launcher(self._root, module, variables)
        if warm:
            launcher = self._launchers.setdefault(json.dumps([module, variables]), launcher)
        self._program = Program(launcher.fork if warm else launcher.start, arguments)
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

    def altered(self) -> dict[str, Any]:
        paths = self._pristine.altered() if self._pristine else []
        return {"events": [{"file": os.path.relpath(path, self._folders[0])} for path in paths]}

    def end_program(self) -> None:
        program, self._program = self._program, None
        if program:
            program.end()
        nurseries = (launcher.nursery for launcher in self._launchers.values())
        processes.end_all_but({nursery.pid for nursery in nurseries if nursery})
        remove_strays(self._root)

    def end(self) -> None:
        self._launchers.clear()
        self.end_program()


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
        keeper.end()
        with suppress(OSError):  # In a container, the root is a mount point.
            remove(root)
