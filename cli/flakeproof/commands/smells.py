"""Finds test code that is prone to flake."""

import argparse
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from flakeproof.terminal import complain, plain, print_json, say, tracked
from flakeproof_shared.errors import BadInput
from flakeproof_shared.smells import Finding
from flakeproof_shared.smells.catalog import SMELLS
from flakeproof_shared.smells.files import Reader, find_test_files
from flakeproof_shared.smells.sarif import as_sarif
from flakeproof_shared.syntax import language_of

BATCH = 300  # files: a second's work, which repays starting a process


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
    if args.check and not files:
        raise BadInput(f"no test code to check in {', '.join(map(str, args.paths))}")
    findings: list[Finding] = []
    unread: dict[str, str] = {}
    for file, outcome in tracked(zip(files, _outcomes(files), strict=True), "Reading", len(files)):
        if isinstance(outcome, str):
            unread[str(file)] = outcome
            complain(f"{file} was not read: {outcome}")
        else:
            findings += [found for found in outcome if found.smell not in args.ignore]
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


def _outcomes(files: list[Path]) -> Iterator[list[Finding] | str]:
    batches = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
    if len(batches) < 2:
        yield from _read(files)
        return
    pool = ProcessPoolExecutor(min(len(batches), os.cpu_count() or 1), get_context("spawn"))
    try:
        yield from chain.from_iterable(pool.map(_read, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _read(files: list[Path]) -> list[list[Finding] | str]:
    """Each file's findings, or why it could not be read."""
    reader = Reader()
    outcomes: list[list[Finding] | str] = []
    for file in files:
        try:
            outcomes.append(reader.smells(file))
        except (BadInput, OSError) as error:
            outcomes.append(getattr(error, "strerror", None) or str(error))
    return outcomes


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
