"""Past failures and their verdicts, searched by their words. The text is redacted already."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from flakeproof_shared.database import Database
from flakeproof_shared.database.words import WordIndex
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import Decision
from flakeproof_shared.vocabulary import Verdict

LEAST_SIMILARITY = 0.75
WORDS = WordIndex("precedents", ("words",))

_KEPT_SECONDS = 90 * 86_400
_MOST_A_RUN = 200
_WORD = re.compile(r"\b[^\W\d_]{3,30}\b")


@dataclass(frozen=True)
class Precedent:
    name: str
    verdict: Verdict
    by_person: bool


class Precedents:
    def __init__(self, database: Database) -> None:
        self.database, self.table = database, database.tables["precedents"]

    def remember(self, repo: str, decided: Iterable[tuple[Failure, Decision]]) -> None:
        """A person's word on a failure is replaced only by a person's."""
        ranked = sorted(decided, key=lambda pair: pair[1].decided_by == "person")[-_MOST_A_RUN:]
        latest = {f"{failure.test_id} {failure.signature}": (failure, d) for failure, d in ranked}
        if not latest:
            return
        ours = self.table.c.repo == repo
        with self.database.writing(repo) as connection:
            for row in connection.execute(
                select(self.table).where(ours, self.table.c.key.in_(latest))
            ):
                decision = latest[row.key][1]
                by_person = decision.decided_by == "person"
                if row.by_person > by_person or (row.verdict, row.by_person) == (
                    decision.verdict,
                    by_person,
                ):
                    del latest[row.key]
            if latest:
                connection.execute(delete(self.table).where(ours, self.table.c.key.in_(latest)))
                connection.execute(
                    insert(self.table), [_row(repo, key, *each) for key, each in latest.items()]
                )

    def like(self, repo: str, failure: Failure) -> list[Precedent]:
        """People's corrections if any are alike, else history's verdicts on other tests."""
        words = _words(failure)
        if not words:
            return []
        alike = WORDS.best_first(self.table, sorted(words)).where(self.table.c.repo == repo)
        with self.database.reading() as connection:
            for by_person in (True, False):
                rows = connection.execute(
                    alike.where(self.table.c.by_person == by_person).limit(10)
                )
                found = [
                    Precedent(row.name, row.verdict, by_person)
                    for row in rows
                    for theirs, same_test in [
                        (set(row.words.split()), row.key.startswith(failure.test_id))
                    ]
                    if len(words & theirs) >= LEAST_SIMILARITY * len(words | theirs)
                    # A few words, such as `assert False`, say nothing of another test.
                    and (by_person if same_test else len(words) >= 4)
                ]
                if found:
                    return found
        return []

    def forget_old(self) -> None:
        old = self.table.c.noted < time.time() - _KEPT_SECONDS
        with self.database.writing("old precedents") as connection:
            connection.execute(delete(self.table).where(old, ~self.table.c.by_person))


def _row(repo: str, key: str, failure: Failure, decision: Decision) -> dict[str, object]:
    return {
        "repo": repo,
        "key": key,
        "name": failure.name,
        "verdict": decision.verdict,
        "by_person": decision.decided_by == "person",
        "words": " ".join(sorted(_words(failure))),
        "noted": time.time(),
    }


def _words(failure: Failure) -> set[str]:
    return set(_WORD.findall(failure.message.lower())[:60])
