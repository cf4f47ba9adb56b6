"""flakeproof search WORD...: find failures on the server, by their names and messages."""

import argparse
from typing import get_args

from flakeproof.commands.show import add_common_flags, reader_of, show_items
from flakeproof_api.views import Failure
from flakeproof_shared.vocabulary import Verdict


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", metavar="WORD", nargs="+", help="a failure must hold them all")
    parser.add_argument("--verdict", choices=get_args(Verdict))
    add_common_flags(parser)


def run(args: argparse.Namespace) -> int:
    reader = reader_of(args)
    found = reader.all(Failure, "search", args.limit, q=" ".join(args.words), verdict=args.verdict)
    show_items(found, args.json, f"No failure in {reader.client.repo} holds these words.")
    return 0
