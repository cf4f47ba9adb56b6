"""What an ecosystem decides, and what it gives to the builder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from typing import ClassVar, Literal

from flakeproof_healer.environment.hints import FILES as HINT_FILES
from flakeproof_healer.environment.hints import Hints
from flakeproof_healer.environment.project import Project
from flakeproof_shared.reports.report import Case
from flakeproof_shared.settings.building import EcosystemName

PROJECT = "/project"
HOME = "/home/tester"
TOOLCHAIN = "/opt/toolchain"
FILES = "/opt/flakeproof"
REPORTS = "/tmp/reports"
COMPILERS = ("gcc", "g++", "make", "libc6-dev", "pkg-config")

_Names = Literal["system", "packages", "loosened", "dropped", "switches"]


@dataclass(frozen=True)
class Choices:
    """All that a repair can change. With the project's files, they determine the recipe."""

    version: str = ""
    """The language's."""
    as_of: date | None = None
    """Dependencies are resolved as on this day."""
    system: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """Needed, though not declared."""
    loosened: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    """The ecosystem's workarounds that are on."""
    commands: tuple[str, ...] | None = None
    """A model's, in place of the recipe's own."""
    variables: tuple[tuple[str, str], ...] = ()
    """A model's."""

    def plus(self, kind: _Names, *names: str) -> "Choices":
        more = tuple(dict.fromkeys([*getattr(self, kind), *names]))
        return replace(self, **{kind: more})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Recipe:
    install: list[str]
    """Shell commands, run in the project's folder with a network, and not as root."""
    refresh: list[str]
    """Those to run again for another commit with the same dependency files."""
    test: str
    """Leaves its reports in REPORTS."""
    toolchain: list[str] = field(default_factory=list)
    """From conda-forge, which has every version of every language."""
    system: tuple[str, ...] = ()
    common: list[str] = field(default_factory=list)
    """Commands that need none of the project, so that images share their result."""
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """Written into FILES."""


Repair = tuple[str, Choices]
"""What it does, in words, and the result."""


class Ecosystem(ABC):
    name: ClassVar[EcosystemName]
    language: ClassVar[str]
    manifests: ClassVar[str]
    """A pattern for the name of a file that marks such a project's folder."""
    sources: ClassVar[str]
    """A pattern for the paths of its source files."""
    dependency_files: ClassVar[str]
    """A pattern for the paths whose change calls for a new install."""

    def __init__(self, project: Project, hints: Hints, installed: Mapping[str, str]) -> None:
        self.project, self.hints = project, hints
        self.installed = installed
        """The base image's programs, with their versions."""
        self.pinned = hints.pinned.get(self.language, "")
        self.tested = hints.tested.get(self.language, [])

    def first(self) -> Choices:
        return Choices()

    @abstractmethod
    def recipe(self, choices: Choices) -> Recipe: ...

    def dependencies(self) -> str:
        """The same for two commits only if one's install serves the other."""
        is_input = re.compile(f"{self.dependency_files}|{HINT_FILES}").search
        inputs = [each for each in self.project.digests.items() if is_input(each[0])]
        # A list of requirements can have any name. The recipe has what was read from it.
        return repr([self.name, inputs, self.recipe(self.first()).files, self.hints.variables])

    def shortcuts(self, choices: Choices, output: str) -> Iterator[Repair]:
        """Repairs to try before Debian's packages are."""
        return iter(())

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        """For the errors that the output shows, the likeliest first."""
        return iter(())

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        """For when the tests do not run, and no error says why."""
        return iter(())

    def cases_in(self, output: str, exit_code: int) -> list[Case]:
        """For a test runner that writes no report."""
        return []


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdecimal())


def majors(versions: Iterable[str]) -> list[int]:
    return [each[0] for each in map(numbers, versions) if each]


def cutoff(day: date) -> date | None:
    """None for a recent day, whose packages are today's."""
    return day + timedelta(days=1) if (datetime.now(UTC).date() - day).days > 7 else None
