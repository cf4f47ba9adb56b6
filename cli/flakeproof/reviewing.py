"""The API, as a person who reviews uses it. The ledger records the name of their token."""

import argparse
import time

from flakeproof.querying import Reader
from flakeproof_api.views import ActionDetail
from flakeproof_shared.errors import BadInput

_OUTCOME_SECONDS = 30


def add_reason_flag(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument("--reason", default="", required=required, help="for the ledger")


def reason_of(args: argparse.Namespace) -> str:
    return " ".join(args.reason.split())


class Reviewer(Reader):
    def detail(self, action_id: str) -> ActionDetail:
        if not action_id.isalnum():
            raise BadInput("an action's id is letters and digits; `flakeproof review list` has it")
        return self.one(ActionDetail, f"actions/{action_id}")

    def send(self, route: str, decision: dict[str, str]) -> None:
        self.client.request(route, {}, json=decision)

    def outcome(self, before: ActionDetail) -> ActionDetail:
        """Once the dispatcher has carried out a decision, or has had time to."""
        deadline = time.monotonic() + _OUTCOME_SECONDS
        while True:
            now = self.detail(before.action_id)
            is_under_way = now.revision == before.revision or (now.state == "approved" and now.by)
            if not is_under_way or time.monotonic() > deadline:
                return now
            time.sleep(0.2)
