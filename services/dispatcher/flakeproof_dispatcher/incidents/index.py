"""The index itself. All the text in it was redacted on the way in."""

import re
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import delete, insert, select, text

from flakeproof_dispatcher.tickets.ticket import first_line
from flakeproof_shared.database import open_database
from flakeproof_shared.documents import shortened
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.follow_ups import PastIncident
from flakeproof_shared.redaction import PLACEHOLDER

_SEARCH = text("""
    SELECT body FROM incident_words JOIN incidents ON incidents.id = incident_words.rowid
    WHERE incident_words MATCH :query ORDER BY bm25(incident_words, 3, 1) LIMIT :most
""")
_ADD_WORDS = text("INSERT INTO incident_words(rowid, title, rest) VALUES (:id, :title, :rest)")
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
    def __init__(self, data_dir: Path) -> None:
        database = open_database(data_dir, "incidents", Path(__file__).parent / "migrations")
        self._engine, tables = database.engine, database.tables
        self._incidents, self._links = tables["incidents"], tables["links"]
        self._progress = tables["progress"]

    def progress(self) -> Progress:
        with self._engine.begin() as connection:
            return Progress.parse(connection.scalar(select(self._progress)) or "{}")

    def store(self, issues: Sequence[Issue], seen: float, progress: Progress, sweep: bool) -> int:
        """A page and its progress, together. `sweep` drops, and counts, all not seen since."""
        table = self._incidents
        with self._engine.begin() as connection:
            for issue in issues:
                # A command and the server may sync at once, and the later one may be sweeping.
                last_seen = connection.scalar(select(table.c.seen).filter_by(id=issue.id)) or 0
                connection.execute(delete(table).filter_by(id=issue.id))
                row = {"id": issue.id, "key": issue.key, "body": issue.model_dump_json()}
                connection.execute(insert(table), {**row, "seen": max(seen, last_seen)})
                rest = f"{issue.key} {issue.root_cause} {issue.text}"
                connection.execute(_ADD_WORDS, {"id": issue.id, "title": issue.title, "rest": rest})
            connection.execute(delete(self._progress))
            connection.execute(insert(self._progress), {"body": progress.model_dump_json()})
            gone = delete(table).where(table.c.seen < seen)
            return connection.execute(gone).rowcount if sweep else 0

    def get(self, key: str) -> Issue | None:
        with self._engine.begin() as connection:
            body = connection.scalar(select(self._incidents.c.body).filter_by(key=key))
        return Issue.parse(body) if body else None

    def search(self, words: str, most: int) -> list[Issue]:
        """Best first. The words are words, never a query's syntax."""
        terms = list(dict.fromkeys(re.findall(r"[^\W_]+", words.lower())))[:60]
        if not terms:
            return []
        query = " OR ".join(f'"{term}"' for term in terms)
        with self._engine.begin() as connection:
            bodies = connection.scalars(_SEARCH, {"query": query, "most": most}).all()
        return [Issue.parse(body) for body in bodies]

    def link(self, repo: str, test_id: str, key: str, *, undo: bool = False) -> None:
        if not undo and not self.get(key):
            raise BadInput(f"{key} is not in the index; `flakeproof incidents sync` fills it")
        row = {"repo": repo, "test_id": test_id, "key": key}
        with self._engine.begin() as connection:
            connection.execute(delete(self._links).filter_by(**row))
            if not undo:
                connection.execute(insert(self._links), row)

    def links(self, repo: str) -> dict[str, list[str]]:
        """The keys for each test."""
        found: dict[str, list[str]] = {}
        with self._engine.begin() as connection:
            for row in connection.execute(select(self._links).filter_by(repo=repo)):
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
