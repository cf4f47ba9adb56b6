"""Talks to the keeper, the program that runs things in a sandbox. Its answers are untrusted."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from flakeproof_healer import inside
from flakeproof_healer.budget import Budget
from flakeproof_healer.inside.keeper import MARK
from flakeproof_healer.inside.programs import MOST_EVENT_BYTES
from flakeproof_healer.sandbox import Connection, Sandbox, SandboxError
from flakeproof_healer.sandbox.archive import Archive

_BOOT = """\
import json, os, sys
if sys.version_info < (3, 8):
    sys.exit("Python 3.8 or later is needed")
os.chdir(sys.argv[1])
os.makedirs("tools/flakeproof_inside")
for name, source in json.loads(sys.stdin.buffer.readline()).items():
    with open("tools/flakeproof_inside/" + name, "w", encoding="utf-8") as file:
        file.write(source)
sys.path[0] = os.path.abspath("tools")
from flakeproof_inside.keeper import main
main()
"""


class Reply(BaseModel):
    ended: Literal["done", "exited", "hung", "flooded"] = "done"
    events: list[dict[str, Any]] = []
    output: str = ""
    """The end of what the program printed."""


class Workspace:
    """A project's copy in a sandbox, and one program at a time that answers requests in it."""

    def __init__(self, connection: Connection, budget: Budget) -> None:
        self._connection = connection
        self._budget = budget

    def begin(self) -> None:
        files = Path(inside.__file__).parent.glob("*.py")
        sources = {file.name: file.read_text(encoding="utf-8") for file in files}
        self._call(sources, [_line({"op": "limit", "seconds": int(self._budget.left) + 5})])

    def unpack(self, archive: Archive, into: Literal["project", "supplied"]) -> None:
        self._call({"op": "unpack", "into": into, "size": archive.size}, archive.chunks())

    def has_module(self, name: str) -> bool:
        return bool(self._call({"op": "find_module", "name": name}).events)

    def start(
        self,
        module: str,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        edits: Mapping[str, bytes | None],
        patience: float,
        warm: bool = False,
    ) -> Reply:
        """End the last program, put every file back, make the edits and run an `inside` module.

        Warm programs with the same variables share their hash seed and their layout in memory.
        """
        texts = {
            path: None if new is None else new.decode("latin-1") for path, new in edits.items()
        }
        details = {"module": module, "arguments": arguments, "edits": texts, "patience": patience}
        return self._call({"op": "start", "variables": variables, "warm": warm, **details})

    def ask(self, request: Mapping[str, Any], patience: float) -> Reply:
        """Files and processes are as they were when the program had started.

        A program that sends no event for `patience` seconds is ended.
        """
        return self._call({"op": "ask", "request": request, "patience": patience})

    def altered(self) -> set[str]:
        """The project's own files that were edited, written to or removed since `start`."""
        return {str(event.get("file")) for event in self._call({"op": "altered"}).events}

    def _call(self, request: Mapping[str, Any], payload: Iterable[bytes] = ()) -> Reply:
        def exchange() -> Reply:
            # When the keeper is gone, its last words say more than a broken pipe does.
            with suppress(OSError):
                self._connection.send(_line(request))
                for chunk in payload:
                    self._connection.send(chunk)
            return self._read_reply()

        return self._budget.wait_for(exchange)

    def _read_reply(self) -> Reply:
        received = bytearray()
        while len(received) < 2 * MOST_EVENT_BYTES:
            try:
                chunk = self._connection.receive()
            except OSError:
                chunk = b""
            if not chunk:
                last_words = received[-8000:].decode(errors="replace")
                raise SandboxError(quoting("The sandbox ended early.", last_words))
            received += chunk
            if chunk.endswith(b"\n") and (start := received.rfind(MARK)) >= 0:
                try:
                    return Reply.model_validate(json.loads(received[start + len(MARK) :]))
                except (ValidationError, ValueError, RecursionError):
                    break
        raise SandboxError("The sandbox sent an answer that is malformed or too long.")


def quoting(sentence: str, output: str) -> str:
    """Add the last lines of some output. Only whole ones: half a secret would escape redaction."""
    lines = output.encode(errors="replace").decode().strip().splitlines()
    return "\n".join([sentence, *(line for line in lines[-12:] if 0 < len(line) <= 500)])


def _line(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value).encode() + b"\n"


@contextmanager
def open_workspace(sandbox: Sandbox, project: Archive, budget: Budget) -> Iterator[Workspace]:
    with sandbox.start(_BOOT, budget) as connection:
        workspace = Workspace(connection, budget)
        workspace.begin()
        workspace.unpack(project, "project")
        yield workspace
