"""flakeproof feedback correct|fixed"""

import argparse
import json
import time
from typing import get_args

from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.decisions import failed_test_id, send
from flakeproof.terminal import say
from flakeproof_shared.messages.feedback import Feedback, FixMerged, VerdictCorrected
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
    correct.add_argument("--by", metavar="NAME", default="owner", help="who says so")
    fixed.add_argument("--commit", required=True)


def run(args: argparse.Namespace) -> int:
    settings, repo, *_ = context_of(args)
    test_id = failed_test_id(args.test, repo, settings, vars(args).get("run_id"))
    model: type[Feedback] = VerdictCorrected if args.action == "correct" else FixMerged
    given = {**vars(args), "repo": repo, "test_id": test_id, "at": time.time()}
    send(model.parse(json.dumps(given, default=str)), settings)
    say(f"Sent, for test {test_id}. `flakeproof watch --kind all` shows what it changes.")
    return 0
