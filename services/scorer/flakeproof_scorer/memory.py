"""The histories that a replica keeps loaded. Any of them can be read again from the tables."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from flakeproof_scorer.judge import Changes, Judge
from flakeproof_scorer.store import Progress, Store
from flakeproof_shared.messages.runs import Failure, RunRecorded

MOST_BYTES = 400 << 20
_IDLE_SECONDS = 6 * 3600


class _Texts:
    """The text of failures stays in the tables, and is read when a message needs it."""

    def __init__(self) -> None:
        self.store: Store | None = None
        self.at_hand: dict[int, list[Failure]] = {}

    def of(self, row_id: int) -> list[Failure]:
        assert self.store
        return self.at_hand.get(row_id) or self.store.part(row_id).failures


class Loaded:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.progress = Progress()
        """As far as this copy has come."""
        self._texts = _Texts()
        self.note_all_said()

    def note_all_said(self) -> None:
        self.unsaid = Changes(set(), set(), incidents=False)
        self.fresh: set[str] = set()
        """The runs with rows that nobody has judged."""
        self._texts.at_hand = {}

    def update(self) -> Changes:
        """What has changed since all was last said."""
        changes = self.judge.update()
        changes.runs |= self.unsaid.runs
        changes.tests |= self.unsaid.tests
        self.unsaid = changes
        return changes

    @contextmanager
    def caught_up(
        self, store: Store, judged: Progress, just_stored: list[RunRecorded]
    ) -> Iterator[None]:
        """Read what is new, whoever stored it."""
        texts, progress, fresh = self._texts, self.progress, self.fresh
        for row_id, part in store.parts_after(progress.part, just_stored):
            progress.part = row_id
            self.judge.add(part, partial(texts.of, row_id))
            if row_id > judged.part:
                fresh.add(part.details.run_id)
                texts.at_hand[row_id] = part.failures
        for row_id, feedback in store.feedback_after(progress.feedback):
            progress.feedback = row_id
            self.judge.note(feedback)
            if row_id > judged.feedback:
                fresh.add(getattr(feedback, "run_id", ""))
        progress.drops, texts.store = judged.drops, store
        yield
        texts.store = None


class Memory:
    """The histories last judged, as many as fit. The very last stays, whatever its size."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Loaded, int, float]] = {}
        self._bytes = 0

    def take(self, repo: str) -> Loaded | None:
        loaded, size, _ = self._kept.pop(repo, (None, 0, 0))
        self._bytes -= size
        return loaded

    def keep(self, repo: str, loaded: Loaded) -> None:
        size = _bytes_of(loaded.judge)
        while self._kept and self._bytes + size > MOST_BYTES:
            self.take(next(iter(self._kept)))
        self._kept[repo] = loaded, size, time.monotonic()
        self._bytes += size

    def forget_idle(self) -> None:
        for repo, (_, _, used) in list(self._kept.items()):
            if time.monotonic() > used + _IDLE_SECONDS:
                self.take(repo)


def _bytes_of(judge: Judge) -> int:
    """An estimate, from sizes measured with tracemalloc."""
    history = judge.history
    return (
        20_000
        + sum(roster.ids.nbytes for roster in judge.timeline.rosters)
        + sum(3000 + 150 * len(each.changed_files) for each in history.executions.values())
        + sum(2000 + 700 * len(marks) for marks in history.marks.values())
        + 500 * history.failure_count()
    )
