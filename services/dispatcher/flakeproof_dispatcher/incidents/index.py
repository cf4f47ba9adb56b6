"""The index itself. All the text in it was redacted on the way in."""

import re
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import delete, insert, select

from flakeproof_dispatcher.tickets.ticket import first_line
from flakeproof_shared.database import open_database
from flakeproof_shared.database.words import WordIndex, words_in
from flakeproof_shared.documents import shortened
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.follow_ups import PastIncident
from flakeproof_shared.redaction import PLACEHOLDER
from flakeproof_shared.settings import Settings

WORDS = WordIndex("incidents", ("title", "rest"), stemmed=True)
_IN_ANY_FAILURE = re.compile(
    r"tests?|errors?|assert\w*|fail\w*|exception|expected|actual|true|false|none|null|java|lang"
    r"|the|and|for|not|was|but|got|with|from|has|have|that|this"
)


class Issue(Record):
    id: int
    key: str
    title: str
    status: str
    is_open: bool
    updated: str
    root_cause: str
    text: str
    """Its description and comments."""


class Progress(Record):
    source: str = ""
    """A hash of the site, the query and the fields."""
    synced: float = 0
    swept: float = 0
    """When the last complete sync, and the last complete full one, began."""
    began: float = 0
    """Of the sync that is under way, if one is."""
    is_full: bool = False
    token: str | None = None


class Index:
    def __init__(self, settings: Settings) -> None:
        database = open_database(settings, "incidents", Path(__file__).parent / "migrations")
        self._database, tables = database, database.tables
        self._incidents, self._links = tables["incidents"], tables["links"]
        self._progress = tables["progress"]

    def progress(self) -> Progress:
        with self._database.reading() as connection:
            return Progress.parse(connection.scalar(select(self._progress)) or "{}")

    def store(self, issues: Sequence[Issue], seen: float, progress: Progress, sweep: bool) -> int:
        """A page and its progress, together. `sweep` drops, and counts, all not seen since."""
        table = self._incidents
        with self._database.writing("incidents") as connection:
            for issue in issues:
                # A command and the server may sync at once, and the later one may be sweeping.
                last_seen = connection.scalar(select(table.c.seen).filter_by(id=issue.id)) or 0
                connection.execute(delete(table).filter_by(id=issue.id))
                row = {"id": issue.id, "key": issue.key, "body": issue.model_dump_json()}
                words = {
                    "title": issue.title,
                    "rest": f"{issue.key} {issue.root_cause} {issue.text}",
                }
                connection.execute(insert(table), {**row, **words, "seen": max(seen, last_seen)})
            connection.execute(delete(self._progress))
            connection.execute(insert(self._progress), {"body": progress.model_dump_json()})
            gone = delete(table).where(table.c.seen < seen)
            return connection.execute(gone).rowcount if sweep else 0

    def get(self, key: str) -> Issue | None:
        with self._database.reading() as connection:
            body = connection.scalar(select(self._incidents.c.body).filter_by(key=key))
        return Issue.parse(body) if body else None

    def search(self, words: str, most: int) -> list[Issue]:
        """Best first. The words are words, never a query's syntax."""
        terms = list(dict.fromkeys(words_in(words.lower())))[:60]
        if not terms:
            return []
        with self._database.reading() as connection:
            rows = connection.execute(WORDS.best_first(self._incidents, terms).limit(most))
            return [Issue.parse(row.body) for row in rows]

    def link(self, repo: str, test_id: str, key: str, *, undo: bool = False) -> None:
        if not undo and not self.get(key):
            raise BadInput(f"{key} is not in the index; `flakeproof incidents sync` fills it")
        row = {"repo": repo, "test_id": test_id, "key": key}
        with self._database.writing(repo) as connection:
            connection.execute(delete(self._links).filter_by(**row))
            if not undo:
                connection.execute(insert(self._links), row)

    def links(self, repo: str) -> dict[str, list[str]]:
        """The keys for each test."""
        found: dict[str, list[str]] = {}
        with self._database.reading() as connection:
            ours = select(self._links).filter_by(repo=repo)
            for row in connection.execute(ours.order_by(*self._links.primary_key)):
                found.setdefault(row.test_id, []).append(row.key)
        return found

    def related(self, message: str, linked: Sequence[str] = ()) -> list[PastIncident]:
        """Those that a person linked, then those that hold most of the error's telling words."""
        words = _telling(first_line(message))
        alike = [
            issue
            for issue in (self.search(" ".join(sorted(words)), 10) if len(words) >= 3 else ())
            for shared in [words & _telling(f"{issue.title} {issue.root_cause} {issue.text}")]
            if len(shared) >= max(3, 0.6 * len(words)) and issue.key not in linked
        ]
        return [
            PastIncident(
                key=issue.key,
                title=shortened(issue.title, 150),
                root_cause=shortened(" ".join(issue.root_cause.split()), 300),
                linked=issue.key in linked,
            )
            for issue in [*filter(None, map(self.get, linked)), *alike][:3]
        ]


def _telling(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", PLACEHOLDER.sub("", text).lower())
    return {word for word in words if not _IN_ANY_FAILURE.fullmatch(word)}
