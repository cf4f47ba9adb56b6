"""Keeps room for other repositories' uploads when one is filling the ingest service's inbox."""

import time
from collections import Counter

from nats.js import JetStreamContext

from flakeproof_shared.runtime import queues

_INBOX = queues.INBOXES["ingest"]
_MEASURE_SECONDS = 1
# Shares of the inbox: how much of it is anyone's, and how much goes in between two measurements.
_FREE_FOR_ALL, _UNMEASURED = 0.5, 0.02


class Room:
    """Once the inbox is half full, a repository may hold only as much as is still free."""

    def __init__(self, js: JetStreamContext) -> None:
        self._js = js
        self._fullness, self._limit, self._measure_at = 0.0, 1, 0.0
        self._waiting: Counter[str] = Counter()
        self._added = 0.0

    async def admits(self, subject: str, size: int) -> bool:
        if time.monotonic() >= self._measure_at or self._added > _UNMEASURED:
            await self._measure()
        repo, fullness = _repo(subject), self._fullness + self._added
        if fullness >= _FREE_FOR_ALL and (count := self._waiting[repo]):
            # NATS counts a subject's messages but not their bytes, so there are two estimates.
            held = max(fullness * count / self._waiting.total(), count * size / self._limit)
            if held >= 1 - fullness:
                return False
        self._waiting[repo] += 1
        self._added += size / self._limit
        return True

    async def _measure(self) -> None:
        inbox = await self._js.stream_info(_INBOX.stream, subjects_filter=">")
        bucket = await self._js.stream_info(_INBOX.bucket_stream)
        self._limit = inbox.config.max_bytes or 1
        self._fullness = max(inbox.state.bytes, bucket.state.bytes) / self._limit
        self._waiting = Counter()
        for subject, count in (inbox.state.subjects or {}).items():
            self._waiting[_repo(subject)] += count
        self._added, self._measure_at = 0, time.monotonic() + _MEASURE_SECONDS


def _repo(subject: str) -> str:
    return subject.rpartition(".")[2]
