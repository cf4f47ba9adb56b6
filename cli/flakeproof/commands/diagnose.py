"""flakeproof diagnose: reproduce and explain a flaky test."""

import argparse

from flakeproof.heal.running import add_test_flags, investigate
from flakeproof.heal.showing import report


def configure(parser: argparse.ArgumentParser) -> None:
    add_test_flags(parser)


def run(args: argparse.Namespace) -> int:
    diagnosis = investigate(args, "diagnose")
    report(diagnosis, args.json)
    return 0 if diagnosis.outcome == "diagnosed" else 1
