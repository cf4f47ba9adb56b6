"""Every credential of the API and the dashboard. Only hashes are stored.

A secret is 192 random bits, so a plain hash of it cannot be searched.
"""

import secrets
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from flakeproof_api.access.grants import Grant, Scope
from flakeproof_shared.database import open_database
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings
from flakeproof_shared.subjects import checked_repo

DEFAULT = "default"
OWNER = "owner"
LINK_LIFE = timedelta(hours=1)
SESSION_LIFE = timedelta(days=14)
MOST_SESSIONS = 200
"""Of one token. Another sign-in ends the oldest."""
_LOAN_LIFE = timedelta(minutes=10)
_ALL = "tokens"

Kind = Literal["token", "loan", "link", "session"]


class Tokens:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings, "tokens", Path(__file__).parent / "migrations")
        self._table = table = self._database.tables["tokens"]
        # Made once: every request needs it, and making it costs more than running it.
        live = select(table).filter_by(hash=bindparam("hash"), revoked=False)
        self._live = live.where(or_(table.c.expires.is_(None), table.c.expires > bindparam("now")))

    def create(
        self,
        name: str,
        scopes: Collection[Scope],
        repos: Collection[str] | None = None,
        life: timedelta | None = None,
    ) -> str:
        if "upload" in scopes and "review" in scopes:
            raise BadInput("a token that uploads cannot also review, since CI holds it")
        grant = _grant(name, scopes, repos, life)
        with self._database.writing(_ALL) as connection:
            self._forget_expired(connection)
            if name in (DEFAULT, OWNER) or self._hash_of(connection, name):
                raise BadInput(f"the name {name} is taken")
            return self._add(connection, "token", grant)

    def adopt(self, secret: str | None) -> None:
        """Make this the token `default`, which uploads and reads. Once revoked, it stays so."""
        hashed, table = _hash(secret or ""), self._table
        with self._database.writing(_ALL) as connection:
            name = connection.scalar(select(table.c.name).filter_by(hash=hashed))
            if name not in (None, DEFAULT):
                raise BadInput(f"FLAKEPROOF_TOKEN is the token of {name}; unset it for the server")
            earlier = delete(table).filter_by(kind="token", name=DEFAULT, revoked=False)
            connection.execute(earlier.where(table.c.hash != hashed))
            if secret and name is None:
                self._add(connection, "token", _grant(DEFAULT, ("upload", "read")), secret)

    def revoke(self, name: str) -> None:
        """Its links and sessions end with it. `owner` has only those."""
        with self._database.writing(_ALL) as connection:
            live = update(self._table).filter_by(name=name, revoked=False)
            if not connection.execute(live.values(revoked=True)).rowcount:
                raise BadInput(f"no token is named {name}; `flakeproof token list` names them")

    def listed(self) -> list[Grant]:
        live = select(self._table.c.body).filter_by(kind="token", revoked=False)
        with self._database.reading() as connection:
            return [*map(Grant.parse, connection.scalars(live.order_by(self._table.c.name)))]

    def lend(self) -> str:
        """A short-lived review token, for a command run by the owner of the data folder."""
        with self._database.writing(_ALL) as connection:
            return self._add(connection, "loan", _grant(OWNER, ["review"], None, _LOAN_LIFE))

    def link(self, name: str = OWNER) -> str:
        """A code that signs one browser in, as that token or as the data folder's owner."""
        with self._database.writing(_ALL) as connection:
            parent = self._hash_of(connection, name)
            grant = self._find(connection, parent, "token") if parent else None
            if name == OWNER:
                grant = _grant(OWNER, ["review"])
            if grant is None or "read" not in grant.scopes:
                raise BadInput(f"no token named {name} may read")
            return self._add(connection, "link", grant, parent=parent, life=LINK_LIFE)

    def sign_in(self, secret: str, kind: Literal["token", "link"]) -> str | None:
        """A session's secret, if that token may read or that link is still unused."""
        hashed, table = _hash(secret), self._table
        with self._database.writing(_ALL) as connection:
            grant, parent = self._find(connection, hashed, kind), hashed
            if grant is None or "read" not in grant.scopes:
                return None
            if kind == "link":
                used = delete(table).filter_by(hash=hashed).returning(table.c.parent)
                parent = connection.scalars(used).one()
            return self._add(connection, "session", grant, parent=parent, life=SESSION_LIFE)

    def sign_out(self, secret: str) -> None:
        with self._database.writing(_ALL) as connection:
            connection.execute(delete(self._table).filter_by(hash=_hash(secret), kind="session"))

    def end_sessions(self) -> None:
        """Links and loans too. A backup holds some that have since been used or ended."""
        with self._database.writing(_ALL) as connection:
            connection.execute(delete(self._table).where(self._table.c.kind != "token"))

    def grant_of(self, secret: str, *kinds: Kind) -> Grant | None:
        with self._database.reading() as connection:
            return self._find(connection, _hash(secret), *kinds)

    def _find(self, connection: Connection, hashed: str, *kinds: Kind) -> Grant | None:
        row = connection.execute(self._live, {"hash": hashed, "now": time.time()}).first()
        if row is None or row.kind not in kinds:
            return None
        if row.parent and not self._find(connection, row.parent, "token"):
            return None
        return Grant.parse(row.body)

    def _hash_of(self, connection: Connection, name: str) -> str | None:
        live = select(self._table.c.hash).filter_by(kind="token", name=name, revoked=False)
        hashed: str | None = connection.scalar(live)
        return hashed

    def _add(
        self,
        connection: Connection,
        kind: Kind,
        grant: Grant,
        secret: str | None = None,
        parent: str | None = None,
        life: timedelta | None = None,
    ) -> str:
        self._forget_expired(connection)
        if kind == "session":
            table = self._table
            latest = select(table.c.hash).filter_by(kind=kind, name=grant.name)
            surplus = latest.order_by(table.c.expires.desc()).offset(MOST_SESSIONS - 1)
            connection.execute(delete(table).where(table.c.hash.in_(surplus)))
        secret = secret or f"fp{secrets.token_hex(24)}"
        expires = datetime.now(UTC) + life if life else grant.expires
        row = {"hash": _hash(secret), "kind": kind, "name": grant.name, "parent": parent}
        state = {"expires": expires and expires.timestamp(), "revoked": False}
        connection.execute(insert(self._table), {**row, **state, "body": grant.model_dump_json()})
        return secret

    def _forget_expired(self, connection: Connection) -> None:
        connection.execute(delete(self._table).where(self._table.c.expires < time.time()))


def _grant(
    name: str,
    scopes: Collection[Scope],
    repos: Collection[str] | None = None,
    life: timedelta | None = None,
) -> Grant:
    now = datetime.now(UTC)
    implied: set[Scope] = {"read"} if "review" in scopes else set()
    try:
        return Grant(
            name=name,
            scopes=sorted({*scopes, *implied}),
            repos=None if repos is None else sorted({*map(checked_repo, repos)}),
            created=now,
            expires=now + life if life else None,
        )
    except ValidationError:
        raise BadInput("a token's name is up to 64 letters, digits, spaces and . _ ' -") from None


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="surrogatepass")).hexdigest()
