"""What was last said of each run, test and incident, so that only a change is said again."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from flakeproof_scorer.store import Store
from flakeproof_shared.database import batches


class Said:
    def __init__(self, store: Store, turn: int) -> None:
        self.repo, self.turn = store.repo, turn
        self._store, self._table = store, store.database.tables["said"]

    def keys(self, kind: str, after_turn: int = 0) -> set[str]:
        wanted = select(self._table.c.key).filter_by(repo=self.repo, kind=kind)
        return set(self._store.connection.scalars(wanted.where(self._table.c.turn > after_turn)))

    def revise(self, kind: str, gists: Mapping[str, str], usual: str = "") -> dict[str, int]:
        """Note what is now true of each key. Return the new revision of those that changed.

        `usual` is taken as said of a key that has had no word yet.
        """
        table, database = self._table, self._store.database
        before: dict[str, tuple[str, int]] = {}
        for keys in batches(gists):
            known = select(*table.c["key", "gist", "revision"]).filter_by(repo=self.repo, kind=kind)
            rows = self._store.connection.execute(known.where(table.c.key.in_(keys)))
            before.update((key, (gist, revision)) for key, gist, revision in rows)
        revisions = {
            key: database.next_revision(revision)
            for key, gist in gists.items()
            for old_gist, revision in [before.get(key, (usual, 0))]
            if gist != old_gist or 0 < revision < database.least_revision
        }
        self.forget(kind, revisions.keys() & before.keys())
        new_rows = [
            {"kind": kind, "key": key, "gist": gists[key], "revision": revision, "turn": self.turn}
            for key, revision in revisions.items()
        ]
        self._store.insert(table, new_rows)
        return revisions

    def forget(self, kind: str, keys: Collection[str]) -> None:
        self._store.delete(self._table, "key", keys, kind=kind)
