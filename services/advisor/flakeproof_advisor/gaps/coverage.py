"""Reads coverage.py's JSON, Cobertura, JaCoCo and LCOV."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element

from pydantic import BaseModel, ValidationError

from flakeproof_shared.errors import BadInput, describe
from flakeproof_shared.reports import text, xml

_FORMATS = "coverage.py's JSON, Cobertura, JaCoCo's XML or LCOV"
_BRANCHES = {"sources", "packages", "package", "classes", "class", "lines", "line", "group"}


@dataclass
class Covered:
    """One source file."""

    path: str
    roots: list[str] = field(default_factory=list)
    """Folders, on the machine that ran the tests, at one of which `path` starts."""
    run: set[int] = field(default_factory=set)
    missed: set[int] = field(default_factory=set)
    half_run: set[int] = field(default_factory=set)
    """Lines that ran, but not each of their branches."""

    def note(self, line: int, has_run: bool, is_half_run: bool = False) -> None:
        (self.run if has_run else self.missed).add(line)
        if has_run and is_half_run:
            self.half_run.add(line)

    def absorb(self, other: "Covered") -> None:
        whole = (self.run - self.half_run) | (other.run - other.half_run)
        self.half_run = (self.half_run | other.half_run) - whole
        self.run |= other.run
        self.missed = (self.missed | other.missed) - self.run


class _JsonFile(BaseModel):
    executed_lines: list[int]
    missing_lines: list[int]
    missing_branches: list[tuple[int, int]] = []


class _Json(BaseModel):
    files: dict[str, _JsonFile]


def read_coverage(stream: IO[bytes]) -> list[Covered]:
    """`stream` is seekable. A file may be listed several times."""
    if stream.read(6) == b"SQLite":
        raise BadInput("this is coverage.py's data file; `coverage json` makes a report of it")
    stream.seek(0)
    start = next(text.chunks(stream), "").lstrip()[:1]
    stream.seek(0)
    try:
        files = list({"{": _json, "<": _xml}.get(start, _lcov)(stream))
    except ValidationError as error:
        raise BadInput(f"not {_FORMATS}: {describe(error)}") from None
    except (ValueError, KeyError):
        raise BadInput("a line's number or count is missing, or is no number") from None
    if not any(file.run or file.missed for file in files):
        raise BadInput(f"it has no line of {_FORMATS}")
    return files


def _json(stream: IO[bytes]) -> Iterator[Covered]:
    for path, file in _Json.model_validate_json("".join(text.chunks(stream))).files.items():
        run = set(file.executed_lines)
        half_run = run & {line for line, _ in file.missing_branches}
        yield Covered(path, [], run, set(file.missing_lines), half_run)


def _xml(stream: IO[bytes]) -> Iterator[Covered]:
    root = xml.tree(stream, {*_BRANCHES, "sourcefile"}, {"source"})
    return _jacoco(root) if root.tag == "report" else _cobertura(root)


def _cobertura(root: Element) -> Iterator[Covered]:
    roots = [source.text.strip() for source in root.iter("source") if source.text]
    for owner in root.iter("class"):
        file = Covered(owner.attrib["filename"], roots)
        for line in owner.iter("line"):
            is_half_run = not line.get("condition-coverage", "100%").startswith("100")
            file.note(int(line.attrib["number"]), float(line.attrib["hits"]) > 0, is_half_run)
        yield file


def _jacoco(root: Element) -> Iterator[Covered]:
    for package in root.iter("package"):
        for source in package.iter("sourcefile"):
            file = Covered(f"{package.attrib['name']}/{source.attrib['name']}".lstrip("/"))
            for line in source.iter("line"):
                covered, missed_branches = int(line.get("ci", 0)), int(line.get("mb", 0))
                file.note(int(line.attrib["nr"]), covered > 0, missed_branches > 0)
            yield file


def _lcov(stream: IO[bytes]) -> Iterator[Covered]:
    file = None
    for line in text.lines(stream):
        key, _, value = line.strip().partition(":")
        if key == "SF":
            file = Covered(value)
        elif file and key == "DA":
            number, count, *_ = value.split(",")
            file.note(int(number), float(count) > 0)
        elif file and key == "BRDA" and value.rpartition(",")[2] in ("-", "0"):
            file.half_run.add(int(value.partition(",")[0]))
        elif file and key == "end_of_record":
            file.half_run &= file.run
            yield file
            file = None
    if file:
        raise BadInput("the report is truncated: its last file has no end_of_record")
