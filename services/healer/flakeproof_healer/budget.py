"""The time that one repair may take, and the request to stop."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from flakeproof_shared.errors import Stopped
from flakeproof_shared.waiting import wait_for

T = TypeVar("T")


class OutOfTime(Exception):
    """The budget is spent."""


class Budget:
    def __init__(self, seconds: float, stop: threading.Event) -> None:
        self._stop = stop
        self.allow(seconds)
        self.grace = 0.0
        """How long a call that is under way may overrun, so that its sandbox stays usable."""

    def allow(self, seconds: float) -> None:
        """From now on, whatever was left."""
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def check(self, grace: float = 0) -> None:
        if self._stop.is_set():
            raise Stopped
        if self.left <= -grace:
            raise OutOfTime

    def wait_for(self, blocking: Callable[[], T]) -> T:
        """Return the call's result, or abandon it. Closing what it waits on is up to the caller."""
        self.check()
        return wait_for(blocking, lambda: self.check(self.grace))
