"""flakeproof bug-report FILE: draft a redacted ticket. It sends nothing to a tracker."""

import argparse
import io
import sys
from pathlib import Path

from flakeproof import drafting
from flakeproof.terminal import print_json
from flakeproof_classifier.logs.reading import MAX_BYTES, read
from flakeproof_dispatcher.tickets.failures import of_failures
from flakeproof_dispatcher.tickets.note_parts import are_notes
from flakeproof_dispatcher.tickets.notes import of_notes
from flakeproof_pii_gate.prose import NameModel
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.redaction import bare_links
from flakeproof_shared.settings import load_settings

_NOTES_BYTES = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a log, a test report or rough notes; - for standard input"
    )
    parser.add_argument(
        "--as", dest="kind", choices=["log", "notes"], help="default: told from the text"
    )
    parser.add_argument(
        "--evidence",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file to go with it, which must be clean and completely scanned",
    )
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings, notes = load_settings(), ""
    redactor = redactor_for(settings)
    with sys.stdin.buffer if args.file == "-" else Path(args.file).open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if not args.kind and args.file != "-" and drafting.is_report(data):
        failures, branch = drafting.failures_in([args.file], settings)
        ticket = of_failures(failures, branch, branch in settings.default_branches)
    elif args.kind != "log" and (notes := _notes_in(data, insist=args.kind == "notes")):
        model = settings.redaction.prose_model
        notes = redactor.redact_prose(notes, NameModel(model)) if model else notes
        notes = bare_links(redactor.redact([notes])[0])
        ticket = of_notes(notes)
    else:
        *_, ticket = drafting.from_log(data, redactor)
    files = drafting.cleared_files(args.evidence, settings) if args.evidence else []
    cited = [f"File, scanned and clean: {name}" for name in files] + ticket.evidence
    ticket = drafting.finished(
        ticket.model_copy(update={"evidence": cited}), settings, redactor, notes
    )
    if args.json:
        print_json(drafting.as_json(ticket))
    else:
        drafting.show_ticket(ticket)
    return 0


def _notes_in(data: bytes, insist: bool) -> str:
    text = read(io.BytesIO(data))
    if len(text) > _NOTES_BYTES:
        if insist:
            raise BadInput(f"the notes are longer than the limit of {_NOTES_BYTES} bytes")
        return ""
    notes = text.decode(errors="replace").strip("\n")
    return notes if insist or are_notes(notes) else ""
