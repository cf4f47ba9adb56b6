"""Every repair of a reproduced flake, redacted, and what became of it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import delete, insert, select, update

from flakeproof_healer.learning.changes import Change, Read, are_made
from flakeproof_healer.learning.score import score
from flakeproof_shared.database import Database, open_database
from flakeproof_shared.messages.base import Digest, Record
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

KEPT_DAYS = 180


def open_healer_database(settings: Settings) -> Database:
    return open_database(settings, "healer", Path(__file__).parents[1] / "migrations")


class Lesson(Record):
    id: Digest
    finished: float
    shape: Digest
    """Equal for failures with the same language, cause, error class and state."""
    error: str
    repair: RepairFinished
    changes: list[Change] = []
    """Empty unless the test was fixed, by a patch that passed the gate."""

    @property
    def is_recipe(self) -> bool:
        merits = self.repair.merits
        return bool(self.changes and merits and not merits.recurred and merits.fate != "closed")


def present(lessons: Sequence[Lesson], read: Read) -> list[Lesson]:
    """Those whose patch is in these files. A flake on an older branch says nothing of a fix."""
    return [lesson for lesson in lessons if are_made(lesson.changes, read)]


class Memory:
    def __init__(self, database: Database) -> None:
        self._database, self._table = database, database.tables["lessons"]

    def note(self, cleared: Redacted[Lesson]) -> None:
        lesson, table = cleared.record, self._table
        row = lesson.model_dump(include={"id", "finished", "shape"})
        row |= lesson.repair.model_dump(include={"repo", "test_id", "cause"})
        with self._database.writing(lesson.repair.repo) as connection:
            old = table.c.finished < time.time() - KEPT_DAYS * DAY
            connection.execute(delete(table).where(old))
            connection.execute(insert(table), {**row, "body": lesson.model_dump_json()})

    def lessons(self, most: int | None = None, **only: str) -> list[Lesson]:
        """The latest first."""
        query = select(self._table.c.body).filter_by(**only).order_by(self._table.c.finished.desc())
        with self._database.reading() as connection:
            return list(map(Lesson.parse, connection.scalars(query.limit(most))))

    def recipes(self, **only: str) -> list[Lesson]:
        """Patches worth trying again, the best first. One that failed anywhere is left out."""
        alike: dict[tuple[str, ...], list[Lesson]] = {}
        for lesson in self.lessons(None, **only):
            texts = (text for change in lesson.changes for text in (change.old, change.new))
            alike.setdefault((lesson.repair.repo, lesson.shape, *texts), []).append(lesson)
        sound = [uses[0] for uses in alike.values() if all(use.is_recipe for use in uses)]
        return sorted(sound, key=lambda lesson: -(lesson.repair.score or 0))

    def note_fate(self, repo: str, test_id: str, commit: str, merged: bool) -> None:
        """A pull request that was closed may be reopened and merged, but not the reverse."""
        for lesson in self.lessons(repo=repo, test_id=test_id):
            merits = lesson.repair.merits
            if lesson.repair.commit == commit and merits and merits.fate != "merged":
                self._amend(lesson, fate="merged" if merged else "closed")

    def watched(self, repo: str, test_id: str, fate: str | None = None) -> list[Lesson]:
        """The test's fixes that have held so far."""
        return [
            lesson
            for lesson in self.lessons(repo=repo, test_id=test_id)
            if (merits := lesson.repair.merits) and lesson.changes and not merits.recurred
            if fate in (None, merits.fate)
        ]

    def note_recurrence(self, lessons: Sequence[Lesson]) -> None:
        for lesson in lessons:
            self._amend(lesson, recurred=True)

    def _amend(self, lesson: Lesson, **news: Any) -> None:
        with self._database.writing(lesson.repair.repo) as connection:
            body = connection.scalar(select(self._table.c.body).filter_by(id=lesson.id))
            repair = Lesson.parse(body).repair if body else None
            if repair and repair.merits:
                merits = repair.merits.model_copy(update=news)
                rescored = {"merits": merits, "score": score(merits, repair.author != "recipe")}
                amended = lesson.model_copy(update={"repair": repair.model_copy(update=rescored)})
                row = update(self._table).filter_by(id=lesson.id)
                connection.execute(row, {"body": amended.model_dump_json()})
