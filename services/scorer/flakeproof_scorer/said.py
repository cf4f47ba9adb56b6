"""What was last said of each run, test and incident, so that only a change is said again."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from flakeproof_scorer.store import Store
from flakeproof_shared.database import batches
from flakeproof_shared.database.bulk import insert_rows

_REVISIONS_A_DROP = 100_000


class Said:
    def __init__(self, store: Store, turn: int, drops: int) -> None:
        # Readers may still hold a revision of a key that was forgotten with old runs.
        self._first = drops and drops * _REVISIONS_A_DROP + store.database.least_revision
        self.repo, self.turn = store.repo, turn
        self._store, self._table = store, store.database.tables["said"]

    def keys(self, kind: str, after_turn: int = 0) -> set[str]:
        wanted = select(self._table.c.key).filter_by(repo=self.repo, kind=kind)
        return set(self._store.connection.scalars(wanted.where(self._table.c.turn > after_turn)))

    def revise(self, kind: str, gists: Mapping[str, str], usual: str = "") -> dict[str, int]:
        """Note what is now true of each key. Return the new revision of those that changed.

        `usual` is taken as said of a key that has had no word yet, unless a restore lost some.
        """
        table, database = self._table, self._store.database
        usual = "" if database.least_revision else usual
        before: dict[str, tuple[str, int]] = {}
        for keys in batches(gists):
            known = select(*table.c["key", "gist", "revision"]).filter_by(repo=self.repo, kind=kind)
            found = self._store.connection.execute(known.where(table.c.key.in_(keys)))
            before.update((key, (gist, revision)) for key, gist, revision in found)
        revisions = {
            key: database.next_revision(revision or self._first)
            for key, gist in gists.items()
            for old_gist, revision in [before.get(key, (usual, 0))]
            if gist != old_gist or 0 < revision < database.least_revision
        }
        rows = ((self.repo, kind, key, gists[key], n, self.turn) for key, n in revisions.items())
        columns = "repo kind key gist revision turn"
        insert_rows(self._store.connection, table, columns, rows, key="repo kind key")
        return revisions

    def forget(self, kind: str, keys: Collection[str]) -> None:
        self._store.delete(self._table, "key", keys, kind=kind)
