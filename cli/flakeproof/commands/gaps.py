"""flakeproof gaps COVERAGE... [--diff FILE]"""

import argparse
from itertools import groupby
from pathlib import Path

from flakeproof.advising import add_gap_flags, count, read_gaps
from flakeproof.terminal import plain, print_json, say
from flakeproof_shared.errors import BadInput

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_gap_flags(parser)
    parser.add_argument(
        "--repo", type=Path, default=Path(), metavar="DIR", help="the project (default: here)"
    )
    parser.add_argument("--top", metavar="N", type=count, help="only the N riskiest")
    parser.add_argument("--check", action="store_true", help="exit 1 if a changed line is untested")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    if args.check and not args.diff:
        raise BadInput("--check needs --diff, to know which lines changed")
    gaps = read_gaps(args)
    changed = sum(bool(gap.changed_lines) for gap in gaps)
    if args.json:
        print_json({"gaps": [gap.model_dump() for gap in gaps[: args.top]]})
    else:
        for gap in gaps[: args.top or _SHOWN]:
            say(f"{gap.risk:.2f} {gap.file}:{gap.line}", plain(gap.function, "bold yellow"))
            lines = _ranges(sorted([*gap.lines, *gap.half_run_lines]))
            say(plain(f"     {lines}: {'; '.join(gap.reasons)}", "dim"))
        say(f"Gaps: {len(gaps)}." + (f" In changed lines: {changed}." if args.diff else ""))
    return int(args.check and changed > 0)


def _ranges(lines: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
