"""flakeproof select PATH... [--changed FILE]"""

import argparse
import re
import shlex
from pathlib import Path
from typing import get_args

from flakeproof.advising import add_history_flags, count, read_history, text_of
from flakeproof.terminal import plain, print_json, progress, say
from flakeproof_advisor.selection import GONE, choose, rank
from flakeproof_advisor.selection.arguments import arguments_for
from flakeproof_shared.messages.advice import Runner
from flakeproof_shared.settings import load_settings

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_flags(parser)
    parser.add_argument(
        "--changed", metavar="FILE", action="append", default=[], help="a changed file; repeatable"
    )
    parser.add_argument(
        "--changed-from", metavar="LIST", help="changed files, one a line; - for standard input"
    )
    parser.add_argument("--top", metavar="N", type=count, help="only the N riskiest")
    parser.add_argument(
        "--budget", metavar="TIME", type=duration, help="only what fits in 90, 90s, 5m or 1h"
    )
    parser.add_argument(
        "--for", dest="runner", choices=get_args(Runner), help="print its arguments, for xargs"
    )
    parser.add_argument(
        "--repo", type=Path, default=Path(), metavar="DIR", help="the checkout (default: here)"
    )
    parser.add_argument("--json", action="store_true")


def duration(text: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+)([smh]?)", text)
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0, such as 90s, 5m or 1h")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def run(args: argparse.Namespace) -> int:
    listed = text_of(args.changed_from) if args.changed_from else ""
    changed = [*args.changed, *filter(None, re.split(r"[\0\r\n]", listed))]
    changed = [_within(args.repo, path) for path in changed]
    ranked = rank(read_history(args.paths, load_settings()), changed)
    tests = choose(ranked, args.top, args.budget)
    names = [test.name for test in tests if GONE not in test.reasons]
    arguments = arguments_for(args.runner, names, changed, args.repo) if args.runner else []
    seconds = round(sum(test.seconds for test in tests), 3)
    summary = f"{len(tests)} of {len(ranked)} tests, which take about {seconds:g} s."
    if args.json:
        listing = [test.model_dump() for test in tests]
        print_json({"tests": listing, "seconds": seconds, "arguments": arguments})
    elif args.runner:
        say("\n".join(map(shlex.quote, arguments)))
        progress(summary)
    else:
        shown = tests if args.top or args.budget else tests[:_SHOWN]
        for test in shown:
            say(f"{test.risk:.2f}", test.name, plain("; ".join(test.reasons), "dim"))
        say(summary if shown == tests else f"The first {_SHOWN} of {len(tests)}; --top lists more.")
    return 0


def _within(repo: Path, path: str) -> str:
    root = repo.resolve()
    return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else path
