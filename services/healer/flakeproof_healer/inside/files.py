"""Puts folders back as they were."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import strays


class Entry(NamedTuple):
    status: os.stat_result
    saved: str
    """Where a file's content is kept, or a link's target."""


class Snapshot:
    def __init__(self, folders: list[Path], store: Path, earlier: Snapshot | None = None) -> None:
        """Content that has not changed since `earlier` is not stored again."""
        self._folders = [str(folder) for folder in folders]
        self._store = Path(tempfile.mkdtemp(dir=store))
        self._entries: dict[str, Entry] = {}
        known = earlier._entries if earlier else {}
        for number, (path, status) in enumerate(self._walk()):
            saved = ""
            if path in known and _same(known[path].status, status):
                saved = known[path].saved
            elif stat.S_ISLNK(status.st_mode):
                saved = os.readlink(path)  # noqa: PTH115
            elif stat.S_ISREG(status.st_mode):
                saved = str(shutil.copy2(path, self._store / str(number)))
            self._entries[path] = Entry(status, saved)

    def restore(self) -> None:
        intact = set()
        for path, status in self._walk():
            before = self._entries[path].status if path in self._entries else None
            if before and _same(before, status):
                intact.add(path)
            elif not (before and stat.S_ISREG(status.st_mode) and _rewritable(before, status)):
                remove(Path(path))
        for path, (status, saved) in self._entries.items():
            if path in intact:
                continue
            if stat.S_ISDIR(status.st_mode):
                Path(path).mkdir(stat.S_IMODE(status.st_mode))
            elif stat.S_ISLNK(status.st_mode):
                Path(path).symlink_to(saved)
            elif stat.S_ISREG(status.st_mode):
                shutil.copy2(saved, path)
            else:
                continue
            self._entries[path] = Entry(os.lstat(path), saved)

    def altered(self) -> list[str]:
        """The files that have since been written to, or removed."""
        now = dict(self._walk())
        return [
            path
            for path, (status, _) in self._entries.items()
            if stat.S_ISREG(status.st_mode) and not (path in now and _same(status, now[path]))
        ]

    def discard(self) -> None:
        remove(self._store)

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        return (found for folder in self._folders for found in _walk(folder))


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Parents come first, and may be removed on the way. Links are not followed."""
    try:
        status = os.lstat(path)
        yield path, status
        if not stat.S_ISDIR(status.st_mode):
            return
        if status.st_mode & 0o700 != 0o700:
            Path(path).chmod(status.st_mode | 0o700)
        children = [entry.path for entry in os.scandir(path)]
    except FileNotFoundError:
        return
    for child in children:
        yield from _walk(child)


def _same(a: os.stat_result, b: os.stat_result) -> bool:
    if stat.S_ISDIR(a.st_mode):
        return stat.S_ISDIR(b.st_mode)
    fields = ("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
    return all(getattr(a, field) == getattr(b, field) for field in fields)


def _rewritable(before: os.stat_result, now: os.stat_result) -> bool:
    """Rewriting in place keeps a file valid for a program that holds it open."""
    alone = now.st_nlink == 1 and bool(now.st_mode & stat.S_IWUSR)
    return alone and stat.S_ISREG(before.st_mode)


def remove_strays(root: Path) -> None:
    strays.remove(root)
    remove(root / "strays")


def remove(path: Path) -> None:
    """Also what a test made read-only."""
    for name, status in reversed(list(_walk(str(path)))):
        (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name)
