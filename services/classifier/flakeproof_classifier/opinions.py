"""Asks the model once for each signature."""

from datetime import timedelta

from sqlalchemy import delete, insert, select

from flakeproof_classifier.memory import open_memory
from flakeproof_classifier.model import Opinion, ask
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import OpenQuestion
from flakeproof_shared.model import Unavailable, Unusable
from flakeproof_shared.model.client import ModelClient
from flakeproof_shared.model.spend import today
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.settings import Settings

_KEPT = timedelta(days=90)
_UNUSABLE = "the model gave no usable answer"


class Opinions:
    def __init__(self, settings: Settings, redactor: Redactor) -> None:
        database = open_memory(settings)
        self.database, self.opinions = database, database.tables["opinions"]
        # In the service the way to the gate is the bus, which can tell what a call cost too.
        bus = redactor if isinstance(redactor, Bus) else None
        self.client = ModelClient(settings, bus.stop, bus.publish) if bus else ModelClient(settings)
        self.redactor = redactor

    def recall(self, repo: str, failure: Failure) -> Opinion | str | None:
        """The earlier answer, or why there was none. None if the model has not been asked."""
        asked = select(self.opinions.c.opinion).filter_by(repo=repo, signature=failure.signature)
        with self.database.reading() as connection:
            row = connection.execute(asked).first()
        if row is None:
            return None
        return Opinion.model_validate_json(row.opinion) if row.opinion else _UNUSABLE

    def ask(self, repo: str, failure: Failure, question: OpenQuestion) -> Opinion | str:
        """The answer, or why there is none."""
        try:
            opinion = ask(self.client.job("verdict", repo), self.redactor, failure, question)
        except Unavailable as error:
            return str(error)
        except Unusable:
            opinion = None
        key, day = {"repo": repo, "signature": failure.signature}, today()
        with self.database.writing(repo) as connection:
            connection.execute(delete(self.opinions).where(self.opinions.c.day < day - _KEPT))
            connection.execute(delete(self.opinions).filter_by(**key))
            text = opinion.model_dump_json() if opinion else None
            connection.execute(insert(self.opinions), {**key, "day": day, "opinion": text})
        return opinion or _UNUSABLE
