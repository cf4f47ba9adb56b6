"""Tells the reports that this run wrote from those that were lying there."""

import glob
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flakeproof_shared.times import DAY

_OLDEST_SECONDS = DAY


@dataclass
class Found:
    fresh: list[Path] = field(default_factory=list)
    stale: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def written_from_now(patterns: Sequence[str]) -> Callable[[Path], bool]:
    """Compares with the files as they are now, so that no clock has to be right."""
    before = {path: _stamp(path) for pattern in patterns for path in _files(pattern)}
    return lambda path: before.get(path) != _stamp(path)


def written_lately() -> Callable[[Path], bool]:
    """For a run that was not watched: since the checkout, and within a day."""
    since = time.time() - _OLDEST_SECONDS
    with suppress(OSError):
        since = max(since, Path(".git/HEAD").stat().st_mtime)
    return lambda path: path.stat().st_mtime >= since


def find_reports(patterns: Sequence[str], is_fresh: Callable[[Path], bool]) -> Found:
    """Each pattern must match a fresh file: one for each suite shows a suite that wrote none."""
    found = Found()
    for pattern in patterns:
        matches = list(_files(pattern))
        fresh = list(filter(is_fresh, matches))
        if not fresh:
            what = "is stale: this run did not write it" if matches else "is missing"
            found.problems.append(f"the report {pattern} {what}")
        found.fresh += [path for path in fresh if path not in found.fresh]
        found.stale += sorted(set(matches) - set(fresh))
    return found


def _files(pattern: str) -> Iterator[Path]:
    matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    for match in map(Path, sorted(matches)):
        if match.is_file():
            yield match
        for folder, _, names in sorted(os.walk(match)):
            yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
