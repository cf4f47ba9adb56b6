"""Past failures and their verdicts, searched by their words. The text is redacted already."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, select

from flakeproof_shared.database import Database
from flakeproof_shared.database.bulk import insert_rows
from flakeproof_shared.database.words import WordIndex
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import Decision, RunScored
from flakeproof_shared.times import DAY
from flakeproof_shared.vocabulary import Verdict

LEAST_SIMILARITY = 0.75
WORDS = WordIndex("precedents", ("words",))

_KEPT_SECONDS = 90 * DAY
_MOST_A_RUN = 200
_MOST_FOUND = 10
_RECENT = 500
_COLUMNS = "repo key name verdict by_person words noted"
_WORD = re.compile(r"\b[^\W\d_]{3,30}\b")


@dataclass(frozen=True)
class Precedent:
    name: str
    verdict: Verdict
    by_person: bool


class Precedents:
    def __init__(self, database: Database) -> None:
        self.database, self.table = database, database.tables["precedents"]

    def remember(self, runs: Sequence[RunScored]) -> None:
        """They are of one repository. A person's word is replaced only by a person's."""
        repo, columns = runs[0].repo, self.table.c
        decided = sorted((pair for run in runs for pair in _decided(run)), key=_by_person)
        latest = {f"{failure.test_id} {failure.signature}": (failure, d) for failure, d in decided}
        if not latest:
            return
        known = select(columns.key, columns.verdict, columns.by_person).filter_by(repo=repo)
        with self.database.writing(repo) as connection:
            outdated = []
            for key, verdict, by_person in connection.execute(known.where(columns.key.in_(latest))):
                now = latest[key][1].verdict, _by_person(latest[key])
                if by_person > now[1] or (verdict, by_person) == now:
                    del latest[key]
                else:
                    outdated.append(key)
            if outdated:
                ours = delete(self.table).filter_by(repo=repo)
                connection.execute(ours.where(columns.key.in_(outdated)))
            rows = (_row(repo, key, *each) for key, each in latest.items())
            insert_rows(connection, self.table, _COLUMNS, rows)

    def search(self, repo: str) -> "Search":
        return Search(self, repo)

    def forget_old(self) -> None:
        old = self.table.c.noted < time.time() - _KEPT_SECONDS
        with self.database.writing("old precedents") as connection:
            connection.execute(delete(self.table).where(old, ~self.table.c.by_person))


class Search:
    """Of one repository's precedents, for one batch of runs."""

    def __init__(self, precedents: Precedents, repo: str) -> None:
        self._database, self._table, self._repo = precedents.database, precedents.table, repo
        self._alike: dict[frozenset[str], list[Row[Any]]] = {}

    def like(self, failure: Failure) -> list[Precedent]:
        """People's corrections if any are alike, else history's verdicts on other tests."""
        words = _words(failure)
        if words not in self._alike:
            self._alike[words] = self._closest(words) if words else []
        for by_person in (True, False):
            found = [
                Precedent(row.name, row.verdict, by_person)
                for row in self._alike[words]
                if row.by_person == by_person
                # A few words, such as `assert False`, say nothing of another test.
                and (by_person if row.key.startswith(failure.test_id) else len(words) >= 4)
            ]
            if found:
                return found
        return []

    def _closest(self, words: frozenset[str]) -> list[Row[Any]]:
        corrections = []
        if self._has_corrections:
            best = WORDS.best_first(self._table, sorted(words)).where(*self._ours(True))
            corrections = self._with_words(best.limit(_MOST_FOUND))
        closest = []
        for rows in (corrections, self._recent):
            alike = [
                (similarity, row)
                for theirs, row in rows
                for shared in [len(words & theirs)]
                if (similarity := shared / (len(words) + len(theirs) - shared)) >= LEAST_SIMILARITY
            ]
            closest += [row for _, row in nlargest(_MOST_FOUND, alike, key=itemgetter(0))]
        return closest

    @cached_property
    def _has_corrections(self) -> bool:
        return bool(self._with_words(select(self._table).where(*self._ours(True)).limit(1)))

    @cached_property
    def _recent(self) -> list[tuple[frozenset[str], Row[Any]]]:
        """History's verdicts are many and settle nothing, so only the latest are looked at."""
        latest = select(self._table).where(*self._ours(False)).order_by(self._table.c.id.desc())
        return self._with_words(latest.limit(_RECENT))

    def _ours(self, by_person: bool) -> tuple[ColumnElement[bool], ...]:
        return self._table.c.repo == self._repo, self._table.c.by_person == by_person

    def _with_words(self, query: Select[*tuple[Any, ...]]) -> list[tuple[frozenset[str], Row[Any]]]:
        with self._database.reading() as connection:
            return [(frozenset(row.words.split()), row) for row in connection.execute(query)]


def _decided(run: RunScored) -> list[tuple[Failure, Decision]]:
    pairs = [(s.failure, s.finding) for s in run.failures if type(s.finding) is Decision]
    return sorted(pairs, key=_by_person)[-_MOST_A_RUN:]


def _by_person(pair: tuple[Failure, Decision]) -> bool:
    return pair[1].decided_by == "person"


def _row(repo: str, key: str, failure: Failure, decision: Decision) -> tuple[object, ...]:
    by_person, words = _by_person((failure, decision)), " ".join(sorted(_words(failure)))
    return repo, key, failure.name, decision.verdict, by_person, words, time.time()


def _words(failure: Failure) -> frozenset[str]:
    return frozenset(_WORD.findall(failure.message.lower())[:60])
