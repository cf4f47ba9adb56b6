"""flakeproof quarantine list|add|release"""

import argparse

from flakeproof import rows
from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.reviewing import Reviewer, add_reason_flag, reason_of
from flakeproof.terminal import print_json, say
from flakeproof.uploading import Client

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
            add_reason_flag(action, required=name == "add")
        add_repo_flag(action)
        add_data_dir_flag(action)


def run(args: argparse.Namespace) -> int:
    settings, repo, *_ = context_of(args)
    if args.action == "list":
        listed = Client.of(settings, repo).quarantine()
        if args.json:
            print_json(listed.model_dump(mode="json"))
            return 0
        for each in listed.entries:
            rows.show(rows.of_entry(each))
        say(f"{len(listed.entries)} tests on the list of {repo}")
        if any(each.state == "proposed" or each.unapproved for each in listed.entries):
            say("`flakeproof review list` has those that wait for approval.")
        return 0
    reviewer = Reviewer.of(settings, repo, to_review=True)
    # Not only among the entries: one is off the list while its test is broken, and comes back.
    test_id = reviewer.test(args.test).test_id
    listing = {"test_id": test_id, "action": args.action, "reason": reason_of(args)}
    reviewer.send("quarantine", listing)
    say(f"Sent, for test {test_id}. See `flakeproof quarantine list`.")
    return 0
