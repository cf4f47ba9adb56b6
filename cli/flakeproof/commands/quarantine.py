"""flakeproof quarantine list|add|release"""

import argparse
import json

from flakeproof import rows
from flakeproof.connection import add_data_dir_flag, add_repo_flag, api_of
from flakeproof.context import context_of
from flakeproof.decisions import failed_test_id
from flakeproof.names import pick
from flakeproof.reviewing import Reviewer, add_person_flags, person_of
from flakeproof.terminal import print_json, say
from flakeproof.uploading import Client
from flakeproof_shared.messages.actions import Listing

_ACTIONS = {
    "list": "show the entries, active and proposed",
    "add": "quarantine a test that has failed, though it is not proposed",
    "release": "take a test off the list, until it flakes enough to be proposed again",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        if name == "list":
            action.add_argument("--json", action="store_true")
        else:
            action.add_argument("test", metavar="TEST", help="its name or its id")
            add_person_flags(action, needs_reason=name == "add")
        add_repo_flag(action)
        add_data_dir_flag(action)


def run(args: argparse.Namespace) -> int:
    settings, repo, *_ = context_of(args)
    if args.action == "list":
        token = "review_token" if settings.review_token else "token"
        listed = Client(*api_of(settings, token), repo).quarantine()
        if args.json:
            print_json(listed.model_dump(mode="json"))
            return 0
        for each in listed.entries:
            rows.show(rows.of_entry(each))
        say(f"{len(listed.entries)} tests on the list of {repo}")
        if any(each.state == "proposed" or each.unapproved for each in listed.entries):
            say("`flakeproof review list` has those that wait for approval.")
        return 0
    reviewer = Reviewer.of(settings, repo)
    if args.action == "add":
        test_id = failed_test_id(args.test, repo, settings)
    else:
        test_id = pick(args.test, reviewer.client.quarantine().entries, "the entries").test_id
    listing = {"test_id": test_id, "action": args.action, **person_of(args)}
    reviewer.send("quarantine", Listing.parse(json.dumps(listing)))
    say(f"Sent, for test {test_id}. See `flakeproof quarantine list`.")
    return 0
