"""Forks a process for each of the keeper's programs, which spares them the same imports."""

from __future__ import annotations

import gc
import importlib
import json
import os
import socket
import sys
import threading
from array import array
from pathlib import Path


def forks(descriptor: int, project: Path) -> tuple[int, int] | None:
    """Return in each new process, with its pipes for requests and events, and at last with None."""
    files = [str(getattr(module, "__file__", "")) for module in list(sys.modules.values())]
    # A patch could change a file of the project, and a fork would lose a thread.
    if threading.active_count() > 1 or any(f.startswith(f"{project}{os.sep}") for f in files):
        return None
    gc.freeze()
    with socket.socket(fileno=descriptor) as channel:
        while rights := channel.recvmsg(1, socket.CMSG_SPACE(3 * array("i").itemsize))[1]:
            requests, events, output = array("i", rights[0][2])
            with channel.makefile("rb") as lines:
                arguments = json.loads(lines.readline())
            if not (child := os.fork()):
                os.setsid()
                channel.sendall(b"%10d" % os.getpid())
                os.dup2(output, 1)
                os.dup2(output, 2)
                os.close(output)
                os.chdir(project)
                importlib.invalidate_caches()
                sys.argv[1:] = arguments
                return requests, events
            for pipe in (requests, events, output):
                os.close(pipe)
            os.waitpid(child, 0)
            channel.sendall(b".")
    return None
