"""flakeproof backfill: send past runs of GitHub Actions to the server, as history."""

import argparse
import re
import time
from collections import Counter
from itertools import islice

from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.terminal import print_json, progress, say, tracked
from flakeproof.uploading import Client, Refused
from flakeproof_dispatcher.ci_runs import Skipped, fetch, finished_runs
from flakeproof_dispatcher.clients.github import GitHub, github_remote
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings.dispatch import GITHUB_REPO
from flakeproof_shared.times import DAY

# GitHub's hourly limit may run out on the way.
_PATIENCE_SECONDS = 3700


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    add_repo_flag(parser)
    flag("--github", metavar="OWNER/NAME", help="default: from the settings, or else --repo")
    flag("--days", type=int, default=30, help="how far back (default: %(default)s)")
    flag("--runs", type=int, default=1000, help="at most the newest so many (default: %(default)s)")
    flag("--artifact", action="append", metavar="GLOB", help="the artifacts that hold reports")
    flag("--url", help="the API's address (default: the local server's)")
    add_data_dir_flag(parser)
    flag("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings, repo, *_ = context_of(args)
    places = settings.destinations(repo)
    slug = args.github or places.github or repo
    if not re.fullmatch(GITHUB_REPO, slug):
        raise BadInput("name the repository on GitHub with --github OWNER/NAME")
    if not 0 < args.days <= 3650 or args.runs < 1:
        raise BadInput("--days is from 1 to 3650, and --runs at least 1")
    client = Client.of(settings, repo)
    github = GitHub(github_remote(settings, _PATIENCE_SECONDS), slug)
    runs = list(islice(finished_runs(github, time.time() - args.days * DAY), args.runs))
    sent: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for each_run in tracked(reversed(runs), "Fetching", len(runs)):
        for each in fetch(github, each_run, args.artifact or places.artifacts, backfill=True):
            if isinstance(each, Skipped):
                skipped[each.reason] += 1
                continue
            try:
                client.request(f"{each.kind}s", each.details.as_headers(), each.body)
                sent[each.kind] += 1
            except Refused:
                skipped[f"the server refused a {each.kind}"] += 1
    if args.json:
        totals = {"runs": len(runs), "reports": sent["report"], "logs": sent["log"]}
        print_json({"repo": repo, **totals, "skipped": skipped})
        return 0
    say(f"Sent {sent['report']} reports and {sent['log']} logs of {len(runs)} runs to {repo}.")
    for reason, count in skipped.items():
        progress(f"Skipped {count}: {reason}")
    if runs and not sent["report"]:
        progress("No artifact held a test report. --artifact GLOB names those that do.")
    return 0
