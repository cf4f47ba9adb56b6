"""The API, as a person who reviews uses it: with a token that CI does not hold."""

import argparse
import getpass
import time
from collections.abc import Iterator
from dataclasses import dataclass

from flakeproof.connection import api_of
from flakeproof.uploading import Client
from flakeproof_api.action_views import Detail, Page, Summary
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.settings import Settings

_OUTCOME_SECONDS = 30


def add_person_flags(parser: argparse.ArgumentParser, needs_reason: bool = False) -> None:
    parser.add_argument("--reason", default="", required=needs_reason, help="for the ledger")
    parser.add_argument("--by", metavar="NAME", help="who decides (default: your login name)")


def person_of(args: argparse.Namespace) -> dict[str, str]:
    return {"by": args.by or getpass.getuser(), "reason": " ".join(args.reason.split())}


@dataclass(frozen=True)
class Reviewer:
    client: Client

    @classmethod
    def of(cls, settings: Settings, repo: str | None) -> "Reviewer":
        return cls(Client(*api_of(settings, "review_token"), repo or ""))

    def each(self, route: str, **query: str) -> Iterator[Summary]:
        """Of `actions` or the `ledger`, newest first."""
        while True:
            page = Page.parse(self.client.request(route, query).content)
            yield from page.items
            if page.next is None:
                return
            query["before"] = str(page.next)

    def detail(self, action_id: str) -> Detail:
        if not action_id.isalnum():
            raise BadInput("an action's id is letters and digits; `flakeproof review list` has it")
        return Detail.parse(self.client.request(f"actions/{action_id}", {}).content)

    def send(self, route: str, decision: Record) -> None:
        self.client.request(route, {}, json=decision.model_dump(mode="json"))

    def outcome(self, before: Detail) -> Detail:
        """Once the dispatcher has carried out a decision, or has had time to."""
        deadline = time.monotonic() + _OUTCOME_SECONDS
        while True:
            now = self.detail(before.action_id)
            is_under_way = now.revision == before.revision or (now.state == "approved" and now.by)
            if not is_under_way or time.monotonic() > deadline:
                return now
            time.sleep(0.2)
