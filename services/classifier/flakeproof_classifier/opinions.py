"""Asks the model once for each signature, within a daily budget that outlasts restarts."""

import time
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import delete, insert, select, update

from flakeproof_classifier.memory import open_memory
from flakeproof_classifier.model import Claude, ModelUnavailable, Opinion
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import OpenQuestion
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings

_KEPT = timedelta(days=90)
_PAUSE_SECONDS = 60
_UNUSABLE = "the model gave no usable answer"


class Opinions:
    def __init__(self, settings: Settings, redactor: Redactor) -> None:
        database = open_memory(settings.data_dir)
        self.engine = database.engine
        self.opinions, self.calls = database.tables["opinions"], database.tables["calls"]
        self.claude = Claude(settings.model_for("verdict"), redactor)
        self.calls_per_day = settings.model_calls_per_day
        self._paused = (0.0, "")

    def recall(self, repo: str, failure: Failure) -> Opinion | str | None:
        """The earlier answer, or why there was none. None if the model has not been asked."""
        asked = select(self.opinions.c.opinion).filter_by(repo=repo, signature=failure.signature)
        with self.engine.begin() as connection:
            row = connection.execute(asked).first()
        if row is None:
            return None
        return Opinion.model_validate_json(row.opinion) if row.opinion else _UNUSABLE

    def ask(self, repo: str, failure: Failure, question: OpenQuestion) -> Opinion | str:
        """The answer, or why there is none."""
        until, why = self._paused
        if time.monotonic() < until:
            return why
        today = datetime.now(UTC).date()
        if not self._reserve_call(today):
            return f"the model's {self.calls_per_day} calls for today are used up"
        try:
            opinion = self.claude.ask(failure, question)
        except ModelUnavailable as error:
            self._paused = (
                time.monotonic() + _PAUSE_SECONDS,
                f"the model could not be asked: {error}",
            )
            return self._paused[1]
        key = {"repo": repo, "signature": failure.signature}
        with self.engine.begin() as connection:
            connection.execute(delete(self.opinions).where(self.opinions.c.day < today - _KEPT))
            connection.execute(delete(self.opinions).filter_by(**key))
            text = opinion.model_dump_json() if opinion else None
            connection.execute(insert(self.opinions), {**key, "day": today, "opinion": text})
        return opinion or _UNUSABLE

    def _reserve_call(self, today: date) -> bool:
        with self.engine.begin() as connection:
            made = connection.scalar(select(self.calls.c.made).filter_by(day=today))
            if (made or 0) >= self.calls_per_day:
                return False
            if made is None:
                connection.execute(insert(self.calls), {"day": today, "made": 1})
            else:
                connection.execute(update(self.calls).filter_by(day=today), {"made": made + 1})
        return True
