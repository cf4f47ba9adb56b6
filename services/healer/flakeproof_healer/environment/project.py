"""A repository's files as a build sees them. They are untrusted, and may be of any shape."""

import hashlib
import json
import posixpath
import re
import statistics
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment.working_tree import WorkingTree
from flakeproof_healer.sandbox.archive import Archive, pack

T = TypeVar("T")

_MOST_TEXT_BYTES = 16 << 20


@dataclass(frozen=True)
class Project:
    files: Archive
    written: date
    """The commit's date."""
    folder: str = ""
    """Where the project is in its repository. Names are relative to it."""

    def within(self, folder: str) -> "Project":
        return replace(self, folder=folder)

    @cached_property
    def names(self) -> Collection[str]:
        start = f"{self.folder}/" if self.folder else ""
        return dict.fromkeys(n[len(start) :] for n in self.files.names() if n.startswith(start))

    def find(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.names))

    def has(self, *names: str) -> bool:
        return any(name in self.names for name in names)

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        content = self.files.read(posixpath.normpath(posixpath.join(self.folder, name))) or b""
        if len(content) > _MOST_TEXT_BYTES:
            return ""
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def parsed(self, name: str, parse: Callable[[str], Any] | None = None) -> Any:
        """None for a damaged file. The project's own tools will say what is wrong with it."""
        default = json.loads if name.endswith(".json") else tomllib.loads
        try:
            return (parse or default)(self.text(name))
        except (ValueError, SyntaxError, RecursionError):
            return None

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of every file and link in the repository."""
        return {
            member.name: hashlib.sha256(
                f"{member.mode & 0o100}{member.linkname}\0".encode(errors="surrogateescape")
                + (self.files.read(member.name) or b"")
            ).hexdigest()[:20]
            for member in self.files.members
            if not member.isdir()
        }


def at(value: Any, kind: type[T], *keys: str) -> T:
    """What the keys lead to in nested tables, if it is of that kind, or else an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def strings(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]


@contextmanager
def open_project(tree: Path, budget: Budget, is_commit: bool = False) -> Iterator[Project]:
    """All of an exported commit. Of a person's folder, only what is not private to them."""
    folder = None if is_commit else WorkingTree(tree)
    with pack({".": tree}, budget, folder.is_wanted if folder else bool) as files:
        # An exported commit's files carry its date.
        times = [member.mtime for member in files.members if member.isfile()]
        now = datetime.now(UTC).timestamp()
        moment = (folder.committed() if folder else None) or statistics.median(times or [now])
        # Tools that make reproducible archives date every file 1970, 1980 or 1985.
        is_real = 946_684_800 < moment < now
        yield Project(files, datetime.fromtimestamp(moment if is_real else now, UTC).date())
