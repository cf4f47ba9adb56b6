"""A temporary folder and a scrubbed environment. It keeps accidents out, not attackers."""

import os
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flakeproof_healer.budget import Budget
from flakeproof_healer.sandbox import Connection, SandboxError

_INHERITED = (
    *("LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH", "LOGNAME", "USER"),
    *("JAVA_HOME", "PLAYWRIGHT_BROWSERS_PATH"),
)


class LocalSandbox:
    name = "local"

    def __init__(self, python: str | None = None) -> None:
        chosen = python or sys.executable
        # Not resolved: a virtualenv's interpreter is a link out of the virtualenv.
        found = shutil.which(chosen)
        self.python = str(Path(found).absolute()) if found else chosen

    @contextmanager
    def start(self, program: str, budget: Budget) -> Iterator[Connection]:
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryDirectory(prefix="flakeproof-") as folder:
            try:
                process = subprocess.Popen(
                    [self.python, "-c", program, folder],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    cwd=folder,
                    env=self._environment(),
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxError(f"{self.python} cannot be run: {error.strerror}.") from None
            theirs.close()
            try:
                yield Connection(ours.sendall, lambda: ours.recv(1 << 16))
            finally:
                with suppress(OSError):
                    ours.shutdown(socket.SHUT_RDWR)
                try:
                    process.wait(timeout=3)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()

    def _environment(self) -> dict[str, str]:
        path = [str(Path(self.python).parent), os.environ.get("PATH", os.defpath)]
        return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "PATH": os.pathsep.join(path),
            # HOME moves, and packages from `pip install --user` would go with it.
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
