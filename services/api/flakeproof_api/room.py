"""Keeps room for other repositories' uploads when one is filling the ingest service's inbox."""

import time
from collections import Counter

from nats.js import JetStreamContext

from flakeproof_shared import subjects
from flakeproof_shared.runtime import queues

_MEASURE_SECONDS = 1
# Shares of a queue: how much of it is anyone's, how much goes in between two measurements,
# when it counts as full, and how much of a full one a quiet repository holds at most.
_FREE_FOR_ALL, _UNMEASURED, _FULL, _QUIET = 0.5, 0.02, 0.9, 0.1


class Room:
    def __init__(self, js: JetStreamContext) -> None:
        self._inbox = _Use(js, queues.INBOXES["ingest"])
        self._reserve = _Use(js, queues.RESERVE)

    async def subject_for(self, subject: str, size: int) -> str | None:
        """Where the upload goes. None if its repository has used up its share."""
        use, repo = self._inbox, _repo(subject)
        await use.measure()
        # Senders over NATS are held to no share, and can fill the inbox.
        if use.fullness + size / use.limit > _FULL and use.held_by(repo) < _QUIET:
            use, subject = self._reserve, subjects.RESERVE + subject.removeprefix(subjects.INCOMING)
            await use.measure()
        return subject if use.admits(repo, size) else None

    def forget(self) -> None:
        """After a refusal by NATS, what was measured is out of date."""
        self._inbox.measure_at = self._reserve.measure_at = 0


class _Use:
    def __init__(self, js: JetStreamContext, queue: queues.Queue) -> None:
        self._js, self._queue = js, queue
        self.fullness, self.limit, self.measure_at, self._measured = 0.0, 1, 0.0, 0.0
        self._waiting: Counter[str] = Counter()

    async def measure(self) -> None:
        if time.monotonic() < self.measure_at and self.fullness < self._measured + _UNMEASURED:
            return
        stream = await self._js.stream_info(self._queue.stream, subjects_filter=">")
        bucket = await self._js.stream_info(self._queue.bucket_stream)
        self.limit = stream.config.max_bytes or 1
        self.fullness = self._measured = max(stream.state.bytes, bucket.state.bytes) / self.limit
        self._waiting = Counter()
        for subject, count in (stream.state.subjects or {}).items():
            self._waiting[_repo(subject)] += count
        self.measure_at = time.monotonic() + _MEASURE_SECONDS

    def held_by(self, repo: str) -> float:
        """An estimate: NATS counts a subject's messages, but not their bytes."""
        return self.fullness * self._waiting[repo] / (self._waiting.total() or 1)

    def admits(self, repo: str, size: int) -> bool:
        """Once the queue is half full, a repository may hold only as much as is still free."""
        held = max(self.held_by(repo), self._waiting[repo] * size / self.limit)
        if held and self.fullness >= _FREE_FOR_ALL and held >= 1 - self.fullness:
            return False
        self._waiting[repo] += 1
        self.fullness += size / self.limit
        return True


def _repo(subject: str) -> str:
    return subject.rpartition(".")[2]
