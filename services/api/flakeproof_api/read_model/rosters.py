"""Sets of test ids, packed at 8 bytes each."""

from collections.abc import Iterable
from hashlib import sha256

from sqlalchemy import delete, select

from flakeproof_api.read_model.store import Store

ID_BYTES = 8


def packed(test_ids: Iterable[str]) -> bytes:
    return bytes.fromhex("".join(sorted(test_ids)))


def unpacked(ids: bytes) -> set[str]:
    return set(ids.hex(" ", ID_BYTES).split())


def holds(ids: bytes, test_id: str) -> bool:
    """Ids are 64-bit hashes, so one that lies across two others is as rare as a collision."""
    return bytes.fromhex(test_id) in ids


def roster_of(store: Store, ids: bytes) -> int:
    hashed = sha256(ids).hexdigest()[:32]
    known: int | None = store.scalar(select(store.rosters.c.id).filter_by(hash=hashed))
    return known or store.add(store.rosters, hash=hashed, test_ids=ids)


def ids_in(store: Store, roster: int) -> bytes:
    return bytes(store.execute(select(store.rosters.c.test_ids).filter_by(id=roster)).scalar_one())


def drop_if_unused(store: Store, roster: int) -> None:
    if not store.scalar(select(store.jobs.c.id).filter_by(roster=roster).limit(1)):
        store.execute(delete(store.rosters).filter_by(id=roster))
