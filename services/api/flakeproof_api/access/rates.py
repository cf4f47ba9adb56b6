"""How often each caller may ask."""

import time
from collections.abc import Callable
from math import ceil
from threading import Lock

from fastapi import HTTPException

_BURST_SECONDS = 10
_MOST_CALLERS = 10_000


class Rates:
    """A token bucket for each caller, which holds ten seconds' worth of requests."""

    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_second, clock
        self._burst = max(1, per_second * _BURST_SECONDS)
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = Lock()

    def spend(self, caller: str) -> None:
        with self._lock:
            now = self._clock()
            left, then = self._buckets.pop(caller, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._per_second)
            self._buckets[caller] = (left - 1 if left >= 1 else left), now
            if len(self._buckets) > _MOST_CALLERS:
                del self._buckets[next(iter(self._buckets))]
        if left < 1:
            wait = ceil((1 - left) / self._per_second)
            problem = f"more than {self._per_second:g} requests a second; wait {wait} s"
            raise HTTPException(429, problem, {"Retry-After": str(wait)})
