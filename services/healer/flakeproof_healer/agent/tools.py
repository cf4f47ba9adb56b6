"""What the model may do. Each docstring is what it reads about that tool."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from flakeproof_healer.agent.project import Edit, Project, Refused
from flakeproof_healer.agent.symbols import symbols
from flakeproof_healer.healing import Case
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.vocabulary import Cause

_FIRST_LINES = 40
_MOST_HITS = 50
_MOST_DEFINITIONS = 5


@dataclass
class Desk:
    """All that the tools can reach."""

    case: Case
    project: Project
    precedents: Sequence[RepairFinished]
    attempt_log: str = "No patch has been run yet."

    def numbered(self, name: str, first: int = 1, last: int | None = None) -> str:
        lines = self.project.lines(name)[first - 1 : last]
        return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))

    def test_source(self, test: str, most: int) -> str:
        """Its whole file if that is short, and otherwise the file's start and the test itself."""
        try:
            name = self.project.locate(self.case.runner.file_of(test))
            whole = f"{name}\n{self.numbered(name)}"
        except Refused:
            return ""
        named = [
            symbol
            for symbol in symbols(name, self.project.source(name))
            if re.search(rf"(?<!\w){re.escape(symbol.name)}(\[.*|\(.*)?$", test)
        ]
        if len(whole) <= most or not named:
            return whole
        own = (self.numbered(name, symbol.first, symbol.last) for symbol in named[:3])
        return "\n...\n".join([f"{name}\n{self.numbered(name, 1, _FIRST_LINES)}", *own])

    def holding(self, text: str, under: str = "") -> Iterator[str]:
        """Files with this text. Only masked text is matched, or hits would spell out a secret."""
        wanted = text.lower()
        for name in self.project.names:
            self.case.budget.check()
            if name.startswith(under):
                with suppress(Refused):
                    raw = self.project.source(name).decode(errors="replace")
                    if wanted in raw.lower() and wanted in self.project.masked(name).lower():
                        yield name


class Reading(BaseModel):
    def run(self, desk: Desk) -> str:
        raise NotImplementedError


class ReadFile(Reading):
    """Read a file of the project, or some of its lines. Each is shown after its number."""

    path: str
    first_line: int = Field(default=1, ge=1)
    last_line: int | None = Field(default=None, ge=1)

    def run(self, desk: Desk) -> str:
        return desk.numbered(desk.project.locate(self.path), self.first_line, self.last_line)


class Outline(Reading):
    """List the classes, functions, shared variables and tests of a source file, with their lines.
    For a folder, list its files; the project's root is "."."""

    path: str

    def run(self, desk: Desk) -> str:
        folder = f"{self.path.rstrip('/')}/".removeprefix("./")
        if inside := [name for name in desk.project.names if name.startswith(folder)]:
            return "\n".join(sorted(inside, key=lambda name: name.count("/")))
        name = desk.project.locate(self.path)
        lines = desk.project.lines(name)
        found = symbols(name, desk.project.source(name))
        return "\n".join(f"{s.first}-{s.last}\t{lines[s.line - 1]}" for s in found)


class FindSymbol(Reading):
    """Show the definition of a class, function, method, shared variable or titled test."""

    name: str = Field(min_length=1, description="Its own name, without its module or class.")
    under: str = Field(default="", description="Only in paths that start with this.")

    def run(self, desk: Desk) -> str:
        found = (
            f"{name}\n{desk.numbered(name, symbol.first, symbol.last)}"
            for name in desk.holding(self.name, self.under)
            for symbol in symbols(name, desk.project.source(name))
            if symbol.name == self.name
        )
        return _some(found, _MOST_DEFINITIONS)


class Search(Reading):
    """List the lines of the project that hold a text, in any case. It is not a pattern."""

    text: str = Field(min_length=2)
    under: str = Field(default="", description="Only in paths that start with this.")

    def run(self, desk: Desk) -> str:
        found = (
            f"{name}:{number}\t{line}"
            for name in desk.holding(self.text, self.under)
            for number, line in enumerate(desk.project.lines(name), 1)
            if self.text.lower() in line.lower() and len(line) < 500
        )
        return _some(found, _MOST_HITS)


class ReadLog(Reading):
    """Read how the test fails with no patch, or how your last patch failed to build or to pass."""

    which: Literal["failure", "last_patch"]

    def run(self, desk: Desk) -> str:
        log = desk.case.failure if self.which == "failure" else desk.attempt_log
        return desk.project.without_masked_values(log)


class StateDifference(Reading):
    """Show what differs between a failing and a passing run, and the code that changes it."""

    def run(self, desk: Desk) -> str:
        found = desk.case.found
        parts = []
        for path, line in re.findall(r"(\S+):(\d+)", found["changed_at"] or ""):
            with suppress(Refused):
                name, number = desk.project.locate(path), int(line)
                parts.append(f"{name}\n{desk.numbered(name, max(number - 10, 1), number + 10)}")
        return "\n".join([*map(desk.project.without_masked_values, found["evidence"]), *parts])


class Examples(Reading):
    """Show sound fixes for a cause of flakiness, with any that were proven in this project."""

    cause: Cause

    def run(self, desk: Desk) -> str:
        examples = tomllib.loads(Path(__file__).with_name("examples.toml").read_text("utf-8"))
        own = [past.patch for past in desk.precedents if past.cause == self.cause and past.patch]
        return "\n".join([examples[self.cause], *(f"Proven here:\n{patch}" for patch in own[:2])])


class SubmitEdits(BaseModel):
    """Have a patch built and proven. This ends an attempt. Every patch starts from the original
    files, so send all of its edits each time. They are made in the order given."""

    reason: str = Field(description="The root cause, and how the patch removes it.")
    edits: list[Edit] = Field(min_length=1, max_length=40)


TOOLS = (ReadFile, Outline, FindSymbol, Search, ReadLog, StateDifference, Examples, SubmitEdits)


def _some(found: Iterable[str], most: int) -> str:
    some = list(itertools.islice(found, most + 1))
    more = ["There are more: narrow it with `under`."] if len(some) > most else []
    return "\n".join([*some[:most], *more]) or "Nothing was found."
