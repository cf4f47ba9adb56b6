"""Finds and ends whatever a test started, daemons too. Outside Linux this finds nothing."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def _listed() -> set[tuple[int, int]]:
    """With its inode, an id stands for one process only."""
    with suppress(FileNotFoundError):
        return {(int(e.name), e.inode()) for e in os.scandir("/proc") if e.name.isdigit()}
    return set()


# Reading every process of the machine again would take as long as a trial does.
_OLDER = _listed()


def adopt_orphans() -> None:
    """Also keeps tests, which run as the same user, from tracing this process."""
    with suppress(ImportError, AttributeError):
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def descendants() -> set[int]:
    """Those that still run."""
    children: dict[int, list[int]] = {}
    dead = set()
    for pid, _ in _listed() - _OLDER:
        with suppress(OSError, ValueError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            children.setdefault(int(parent), []).append(pid)
            if state == b"Z":
                dead.add(pid)
    found = list(children.pop(os.getpid(), []))
    for pid in found:
        found += children.pop(pid, [])
    return set(found) - dead


def end_all_but(kept: set[int]) -> None:
    deadline = time.monotonic() + 2
    while (strays := descendants() - kept) and time.monotonic() < deadline:
        for pid in strays:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
