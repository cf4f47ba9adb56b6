"""flakeproof trace: explain a Playwright trace, with no browser and no model."""

import argparse
import io
import sys
from pathlib import Path

from flakeproof import terminal
from flakeproof_healer.playwright.traces.explaining import Explained, explain
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a trace.zip, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from flakeproof_pii_gate.redactor import redactor_for

    redactor = redactor_for(load_settings())
    with sys.stdin.buffer if args.file == "-" else Path(args.file).open("rb") as file:
        try:
            explained = explain(file if file.seekable() else io.BytesIO(file.read()), redactor)
        except BadInput as error:
            raise BadInput(f"{args.file}: {error}") from None
    if args.json:
        terminal.print_json(explained.model_dump())
    else:
        _show(explained)
    return 0


def _show(explained: Explained) -> None:
    if not explained.failed:
        terminal.say(*explained.evidence)
        return
    terminal.say(terminal.word(explained.cause), f"({explained.kind})", explained.test)
    if explained.location:
        terminal.say(f"  At {explained.location}")
    for reason in explained.evidence:
        terminal.say(f"  - {reason}")
    if explained.dom:
        terminal.say(f"  The page at that moment, {explained.url}:")
    for line in explained.dom:
        terminal.say(terminal.plain(f"    {line}", "dim"))
    suggestion = explained.suggested_locator and f" Perhaps {explained.suggested_locator}."
    terminal.say(f"  Next: {explained.advice}{suggestion}")
