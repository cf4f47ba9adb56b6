"""What the commands that give advice read: a history, or coverage and a diff."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from flakeproof.terminal import complain
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings

if TYPE_CHECKING:
    from flakeproof_advisor.history import History
    from flakeproof_shared.messages.advice import Gap

_NOT_THE_PROJECT = {"node_modules", "site-packages", "__pycache__"}
_LARGEST_SOURCE = 5_000_000


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_history_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="reports, folders or globs")


def read_history(paths: list[str], settings: Settings) -> "History":
    from flakeproof.run_folders import find_runs
    from flakeproof.scan.reading import read_runs
    from flakeproof_advisor.history import History, part_of

    parts = {}
    names: dict[str, str] = {}
    problems: list[str] = []
    for reading in read_runs(find_runs(paths), "", with_names=True):
        problems += map(": ".join, reading.unreadable)
        names.update(reading.names)
        if reading.part:
            parts[reading.part.part_id] = part_of(reading.part)
    history = History(parts.values(), names, settings.default_branches)
    if not history.ids:
        raise BadInput("; ".join(problems[:5]) or "no test ran in these reports, but in forks")
    for problem in problems:
        complain(problem)
    return history


def text_of(file: str) -> str:
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    return data.decode("utf-8-sig", "replace")


def add_gap_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "coverage",
        metavar="COVERAGE",
        nargs="+",
        type=Path,
        help="coverage.py's JSON, Cobertura, JaCoCo's XML or LCOV",
    )
    parser.add_argument("--diff", metavar="FILE", help="a unified diff; - for standard input")


def read_gaps(args: argparse.Namespace) -> "list[Gap]":
    from flakeproof_advisor.gaps import find_gaps
    from flakeproof_advisor.gaps.coverage import read_coverage
    from flakeproof_advisor.gaps.diff import changed_lines

    if not args.repo.is_dir():
        raise BadInput(f"{args.repo} is not a folder")
    coverage = []
    for report in args.coverage:
        try:
            with report.open("rb") as stream:
                coverage += read_coverage(stream)
        except BadInput as error:
            raise BadInput(f"{report}: {error}") from None
    changed = changed_lines(text_of(args.diff)) if args.diff else {}
    files = _files_in(args.repo)

    def source_of(path: str) -> bytes | None:
        # A report may name any file on the machine. Only the project's are read.
        file: Path = args.repo / path
        is_ours = path in files and file.is_file() and not file.is_symlink()
        return file.read_bytes() if is_ours and file.stat().st_size <= _LARGEST_SOURCE else None

    return find_gaps(coverage, changed, files, source_of)


def _files_in(repo: Path) -> set[str]:
    found: set[str] = set()
    for folder, inner, files in os.walk(repo):
        inner[:] = [name for name in inner if name not in _NOT_THE_PROJECT and name[0] != "."]
        start = Path(folder).relative_to(repo)
        found.update((start / name).as_posix() for name in files)
    return found
