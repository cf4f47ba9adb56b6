"""One supervised process."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LOG_BYTES = 20 << 20
_STEADY_SECONDS = 30
_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    name: str
    command: list[str]
    environment: dict[str, str]
    log: Path
    process: subprocess.Popen[bytes] | None = None
    _started: float = 0
    _pause: float = 0
    _restart_at: float | None = None

    def start(self) -> None:
        """Call from the main thread: on Linux the child lasts only as long as its starter."""
        self.log.touch(mode=0o600)
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o077,
                # Out of Ctrl-C's reach, so that the services can stop before NATS does.
                start_new_session=True,
                preexec_fn=(lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)) if prctl else None,
            )
        self._started, self._restart_at = time.monotonic(), None

    @property
    def exit_code(self) -> int | None:
        return self.process.poll() if self.process else None

    def last_words(self) -> str:
        line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(line)["event"])
        return line

    def tend(self) -> str | None:
        """Restart it if it has died, ever more slowly if it keeps dying. Return any news."""
        now = time.monotonic()
        if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
            shutil.copy(self.log, self.log.with_suffix(".old"))
            os.truncate(self.log, 0)
        if self.exit_code is None:
            return None
        if self._restart_at is None:
            steady = now - self._started > _STEADY_SECONDS
            self._pause = 0 if steady else min(2 * self._pause + 0.2, _STEADY_SECONDS)
            self._restart_at = now + self._pause
            return f"{self.name} ended with code {self.exit_code}; restarting it (see {self.log})"
        if now >= self._restart_at:
            self.start()
        return None


def stop_all(children: list[Child], seconds: float) -> None:
    processes = [child.process for child in children if child.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
