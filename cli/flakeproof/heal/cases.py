"""Which tests a bulk run is about."""

import argparse
import csv
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from flakeproof_shared.errors import BadInput

MOST_CASES = 100_000


class Case(NamedTuple):
    test: str
    repo: Path
    python: str | None
    image: str | None
    columns: dict[str, str]


def read_cases(path: Path, args: argparse.Namespace) -> list[Case]:
    """A CSV file. Its paths start at its own folder, and the flags fill what it leaves empty."""
    cases: list[Case] = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            delimiter = max(",;\t", key=file.readline().count)
            file.seek(0)
            rows = csv.reader(file, delimiter=delimiter, strict=True, skipinitialspace=True)
            names = [name.strip().lower() for name in next(filter(any, rows), [])]
            if "test" not in names or len(set(filter(None, names))) < sum(map(bool, names)):
                raise BadInput(f"{path}: the first line must name each column once, one as `test`")
            for cells in rows:
                row = dict(zip(names, map(str.strip, cells), strict=False))
                if not any(map(str.strip, cells)):
                    continue
                for is_wrong, fault in (
                    (not row.get("test"), "no test"),
                    (any(cells[len(names) :]), "more cells than the first; quote a name's commas"),
                    ("\0" in "".join(cells), "a NUL character"),
                ):
                    if is_wrong:
                        raise BadInput(f"{path}: line {rows.line_num} has {fault}")
                if len(cases) >= MOST_CASES:
                    raise BadInput(f"{path}: more than {MOST_CASES} cases")
                cases.append(_case(dict.fromkeys(names, "") | row, path.parent, args))
    except (UnicodeDecodeError, csv.Error) as error:
        raise BadInput(f"{path} is not a CSV file in UTF-8: {error}") from None
    return cases


def _case(row: dict[str, str], folder: Path, args: argparse.Namespace) -> Case:
    python, image = row.get("python") or None, row.get("image") or None
    if not python and not image:
        python, image = args.python, args.image
    elif python and os.sep in python:
        python = str(folder.absolute() / python)
    repo = folder / row["repo"] if row.get("repo") else args.repo
    return Case(row["test"], repo, python, image, row)


def chosen(cases: Sequence[Case], args: argparse.Namespace) -> list[Case]:
    wanted: dict[str, set[str]] = {}
    for condition in args.where:
        column, is_pair, value = condition.partition("=")
        if not is_pair or not all(column.lower() in case.columns for case in cases):
            raise BadInput(f"--where {condition} must be COLUMN=VALUE, for a column of --cases")
        wanted.setdefault(column.lower(), set()).add(value)
    return [
        case
        for case in cases
        if not args.match or any(text in case.test for text in args.match)
        if all(case.columns[column] in values for column, values in wanted.items())
    ][: args.limit]
