"""Holds back a JVM's threads, as a busy machine does, through the Java Debug Wire Protocol."""

from __future__ import annotations

import re
import socket
import struct
import threading
from contextlib import suppress

_HANDSHAKE = b"JDWP-Handshake"
# Commands, each a set and a number.
_CLASSES_BY_SIGNATURE, _ID_SIZES, _RESUME_ALL = (1, 2), (1, 7), (1, 9)
_METHODS, _THREAD_NAME, _RESUME, _SET_REQUEST = (2, 5), (11, 1), (11, 3), (15, 1)
_BREAKPOINT, _THREAD_START, _CLASS_PREPARE = 2, 6, 8
_SUSPEND_THREAD = 1
_POOL = "java.util.concurrent.ThreadPoolExecutor"
_MOST_TASKS = 4
# The JVM's own, and those in which JUnit runs a test that has a time limit.
_SPARED = re.compile(
    r"main|Time-limited test|junit-.*|process reaper.*|Notification Thread|Common-Cleaner"
    r"|Signal Dispatcher|Attach Listener|DestroyJavaVM"
)


class Debugger:
    """Each new thread, and the first few tasks that wait for a pooled thread, start late."""

    def __init__(self, milliseconds: int) -> None:
        self._delay = milliseconds / 1000
        # The JVM calls us, so that it has no open port itself.
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(120)
        address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self.option = f"-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,address={address}"
        self._events: list[bytes] = []
        self._sent = 0
        self.tasks = 0
        """How many have been held back in this trial."""
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with suppress(OSError, struct.error), self._server, self._server.accept()[0] as self._link:
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._link.sendall(_HANDSHAKE)
            self._reader = self._link.makefile("rb")
            self._reader.read(len(_HANDSHAKE))
            sizes = struct.unpack(">5i", self._ask(_ID_SIZES))
            self._method_size, self._object_size, self._type_size = sizes[1:4]
            self._request(_THREAD_START)
            self._request(_CLASS_PREPARE, b"\x05" + _string(_POOL))
            self._watch_pools()
            self._send(_RESUME_ALL)
            self._hold_threads()

    def _hold_threads(self) -> None:
        unused: set[bytes] = set()
        while True:
            while not self._events:
                self._receive()
            event = self._events.pop(0)
            kind, thread = event[5], event[10 : 10 + self._object_size]
            is_late = False
            if kind == _CLASS_PREPARE:
                self._watch_pools()
            elif kind == _THREAD_START:
                name = self._ask(_THREAD_NAME, thread)[4:].decode(errors="replace")
                is_late = not _SPARED.fullmatch(name)
                unused.add(thread)
            elif kind == _BREAKPOINT:
                is_late = thread not in unused and self.tasks < _MOST_TASKS
                self.tasks += is_late
                unused.discard(thread)
            else:
                continue
            timer = threading.Timer(self._delay * is_late, self._send, [_RESUME, thread])
            timer.daemon = True
            timer.start()

    def _watch_pools(self) -> None:
        found = self._ask(_CLASSES_BY_SIGNATURE, _string(f"L{_POOL.replace('.', '/')};"))
        if tagged_type := found[4 : 5 + self._type_size]:
            methods = self._ask(_METHODS, tagged_type[1:])
            end = methods.find(_string("beforeExecute"))
            place = tagged_type + methods[end - self._method_size : end] + bytes(8)
            self._request(_BREAKPOINT, b"\x07" + place)

    def _request(self, kind: int, modifier: bytes = b"") -> None:
        self._ask(
            _SET_REQUEST, struct.pack(">BBi", kind, _SUSPEND_THREAD, bool(modifier)) + modifier
        )

    def _ask(self, command: tuple[int, int], data: bytes = b"") -> bytes:
        number = self._send(command, data)
        while True:
            answered, reply = self._receive()
            if answered == number:
                return reply

    def _send(self, command: tuple[int, int], data: bytes = b"") -> int:
        with self._lock:
            self._sent += 1
            with suppress(OSError):
                head = struct.pack(">iiBBB", 11 + len(data), self._sent, 0, *command)
                self._link.sendall(head + data)
            return self._sent

    def _receive(self) -> tuple[int | None, bytes]:
        length, number, is_reply = struct.unpack(">iiB2x", self._reader.read(11))
        data = self._reader.read(length - 11)
        if not is_reply:
            self._events.append(data)
        return number if is_reply else None, data


def _string(text: str) -> bytes:
    return struct.pack(">i", len(text)) + text.encode()
