"""Finds test code that is prone to flake."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from flakeproof.terminal import complain, plain, print_json, say, tracked
from flakeproof_shared.errors import BadInput
from flakeproof_shared.smells import Finding
from flakeproof_shared.smells.catalog import SMELLS
from flakeproof_shared.smells.files import Reader, find_test_files
from flakeproof_shared.smells.sarif import as_sarif
from flakeproof_shared.syntax import language_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="a file, or a folder that holds tests"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--sarif", action="store_true", help="print SARIF 2.1.0")
    parser.add_argument(
        "--ignore",
        metavar="SMELL",
        action="append",
        default=[],
        choices=SMELLS,
        help="leave out one of: %(choices)s",
    )
    parser.add_argument("--check", action="store_true", help="exit 1 if anything is found")


def run(args: argparse.Namespace) -> int:
    files = list({file.resolve(): file for file in _files(args.paths)}.values())
    findings: list[Finding] = []
    unread: dict[str, str] = {}
    reader = Reader()
    for file in tracked(files, "Reading", len(files)):
        try:
            found = reader.smells(file)
            findings += [finding for finding in found if finding.smell not in args.ignore]
        except (BadInput, OSError) as error:
            unread[str(file)] = getattr(error, "strerror", None) or str(error)
            complain(f"{file} was not read: {unread[str(file)]}")
    read = len(files) - len(unread)
    if args.sarif:
        print_json(as_sarif(findings, unread))
    elif args.json:
        print_json(
            {
                "findings": [finding._asdict() for finding in findings],
                "files": read,
                "unread": [{"file": file, "reason": reason} for file, reason in unread.items()],
            }
        )
    else:
        _show(findings, read)
    return 2 if unread else int(args.check and bool(findings))


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from find_test_files(path)
        elif not path.is_file():
            raise BadInput(f"{path}: no such file or folder")
        elif not language_of(path.name):
            raise BadInput(f"{path}: not a Python, Java, JavaScript or TypeScript file")
        else:
            yield path


def _show(findings: list[Finding], files: int) -> None:
    for found in findings:
        say(f"{found.file}:{found.line}:", plain(found.smell, "bold yellow"), found.message)
    if findings:
        say()
    for smell, count in Counter(found.smell for found in findings).most_common():
        say(plain(smell, "bold yellow"), f"({count}): {SMELLS[smell].remedy}")
    say(f"Findings: {len(findings)}. Test files read: {files}.")
    if findings:
        say(plain("To silence one, add the comment: flakeproof: ignore[SMELL]", "dim"))
