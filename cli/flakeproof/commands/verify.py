"""flakeproof verify: prove anyone's fix for a flaky test."""

import argparse
import sys
from pathlib import Path

from flakeproof import terminal
from flakeproof.heal.running import add_test_flags, investigate
from flakeproof.heal.showing import redacted
from flakeproof_shared.errors import BadInput

MOST_BYTES = 16 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patch", metavar="PATCH", help="a diff against DIR, or - for standard input"
    )
    add_test_flags(parser)


def run(args: argparse.Namespace) -> int:
    with sys.stdin.buffer if args.patch == "-" else Path(args.patch).open("rb") as file:
        patch = file.read(MOST_BYTES + 1)
    if len(patch) > MOST_BYTES:
        raise BadInput(f"the patch is larger than {MOST_BYTES >> 20} MiB")
    result = redacted(investigate(args, patch))
    accepted = result.outcome == "fixed"
    reasons = result.proof if accepted else [result.reason]
    if args.json:
        details = result.model_dump(exclude={"patch", "proof", "reason"})
        terminal.print_json({"accepted": accepted, "reasons": reasons, **details})
    else:
        terminal.say(
            terminal.plain("accepted", "bold green")
            if accepted
            else terminal.plain("rejected", "bold red")
        )
        for reason in reasons:
            terminal.say(" ", reason.replace("\n", "\n    "))
    return 0 if accepted else 1
