"""What a token allows."""

from datetime import datetime
from typing import Literal

from flakeproof_shared.messages.actions import Person
from flakeproof_shared.messages.base import Record

Scope = Literal["upload", "read", "review"]


class Grant(Record):
    name: Person
    """The audit ledger records decisions under it."""
    scopes: list[Scope]
    repos: list[str] | None
    """Null for every repository."""
    created: datetime
    expires: datetime | None = None

    def covers(self, repo: str) -> bool:
        return self.repos is None or repo in self.repos
