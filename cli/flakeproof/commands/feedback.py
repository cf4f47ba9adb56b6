"""flakeproof feedback correct|fixed"""

import argparse
from typing import get_args

from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.reviewing import Reviewer
from flakeproof.terminal import say
from flakeproof_shared.vocabulary import Verdict


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    correct = actions.add_parser("correct", help="say what a failure really was")
    fixed = actions.add_parser("fixed", help="say that a flaky test's fix has been merged")
    for action in (correct, fixed):
        action.add_argument("test", metavar="TEST", help="its name, the end of it, or its id")
        add_repo_flag(action)
        add_data_dir_flag(action)
    correct.add_argument("verdict", choices=get_args(Verdict))
    correct.add_argument("--run-id", required=True)
    fixed.add_argument("--commit", required=True)


def run(args: argparse.Namespace) -> int:
    settings, repo, *_ = context_of(args)
    reviewer = Reviewer.of(settings, repo, to_review=True)
    test_id = reviewer.test(args.test).test_id
    if args.action == "correct":
        correction = {"test_id": test_id, "run_id": args.run_id, "verdict": args.verdict}
        reviewer.send("corrections", correction)
    else:
        reviewer.send("fixes", {"test_id": test_id, "commit": args.commit})
    say(f"Sent, for test {test_id}. `flakeproof show test {test_id}` shows what it changes.")
    return 0
