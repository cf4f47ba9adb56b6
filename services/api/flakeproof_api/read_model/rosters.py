"""Sets of test ids, packed at 8 bytes each."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from hashlib import sha256

from sqlalchemy import delete, select

from flakeproof_api.read_model.store import Store
from flakeproof_shared.database import batches
from flakeproof_shared.identity import ID_BYTES


def unpacked(ids: bytes) -> set[str]:
    return set(ids.hex(" ", ID_BYTES).split())


def in_order(ids: bytes) -> bytes:
    """Sorted, and each once."""
    return _in_order(ids) if len(ids) > 4096 else _in_order.__wrapped__(ids)


@lru_cache(maxsize=32)
def _in_order(ids: bytes) -> bytes:
    return bytes.fromhex("".join(sorted(unpacked(ids))))


def picked(ids: bytes, places: Iterable[int]) -> bytes:
    return b"".join([ids[at * ID_BYTES : (at + 1) * ID_BYTES] for at in places])


def holds(ids: bytes, test_id: str) -> bool:
    """Ids are 64-bit hashes, so one that lies across two others is as rare as a collision."""
    return bytes.fromhex(test_id) in ids


def roster_of(store: Store, repo: str, ids: bytes) -> int:
    """No two repositories share one, since each is written under a lock of its own."""
    hashed = sha256(f"{repo} ".encode() + ids).hexdigest()[:32]
    known: int | None = store.scalar(select(store.rosters.c.id).filter_by(hash=hashed))
    return known or store.add(store.rosters, hash=hashed, test_ids=ids)


def ids_in(store: Store, roster: int) -> bytes:
    return bytes(store.execute(select(store.rosters.c.test_ids).filter_by(id=roster)).scalar_one())


def drop_unused(store: Store, among: Collection[int]) -> None:
    table = store.rosters
    is_used = select(store.jobs.c.id).where(store.jobs.c.roster == table.c.id).exists()
    for batch in batches(among):
        store.execute(delete(table).where(table.c.id.in_(batch), ~is_used))
