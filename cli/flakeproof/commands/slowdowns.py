"""flakeproof slowdowns PATH..."""

import argparse

from flakeproof.advising import add_history_flags, read_history
from flakeproof.terminal import plain, print_json, progress, say
from flakeproof_advisor.slowdowns import LEAST_RUNS, find_slowdowns
from flakeproof_advisor.slowdowns.series import lanes
from flakeproof_shared.messages.advice import Slowdown
from flakeproof_shared.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_flags(parser)
    parser.add_argument("--check", action="store_true", help="exit 1 if a test got slower")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    history = read_history(args.paths, load_settings())
    found = find_slowdowns(history)
    runs = max(map(len, lanes(history)), default=0)
    if runs < LEAST_RUNS:
        progress(f"Note: it takes {LEAST_RUNS} runs with durations on one branch, not {runs}.")
    if args.json:
        print_json({"slowdowns": [each.model_dump(mode="json") for each in found], "runs": runs})
    else:
        for each in found:
            _show(each)
        say(f"Slowdowns: {len(found)}, in {runs} runs of {len(history.ids)} tests.")
    return int(args.check and bool(found))


def _show(found: Slowdown) -> None:
    say(plain(found.name, "bold yellow"), *([f"on {found.variant}"] if found.variant else []))
    began = found.commit[:10] or f"run {found.run_id}"
    say(f"  {found.before:.3g} s to {found.after:.3g} s since {began}, for {found.runs} runs")
    if others := [commit[:10] for commit in found.suspects if commit != found.commit]:
        say(plain(f"  it could also be {', '.join(others)}", "dim"))
