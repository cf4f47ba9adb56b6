"""Notes what tests create in the machine's own temporary folders, and removes only that."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress

# Bound now, because a test may replace any of them.
from os import access, close, fsdecode, fsencode, getcwd, listdir, lstat, write
from os import open as open_descriptor
from os.path import join, realpath, split
from pathlib import Path
from stat import S_ISDIR
from typing import Any

_FOLDERS = tuple(f"{realpath(folder)}/" for folder in ("/tmp", "/var/tmp"))
# Each audit event that can create a file, and which of its arguments names it.
_CREATING = {
    **dict.fromkeys(("open", "os.mkdir", "sqlite3.connect"), 0),
    **dict.fromkeys(("os.link", "os.symlink"), 1),
}
_EVENTS = {*_CREATING, "os.rename", "os.remove", "os.rmdir"}


def watch(root: Path) -> None:
    """Only Python's own calls are seen, just before they are made."""
    journal, own = str(root / "strays"), f"{root}/"

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or (event == "open" and not arguments[2] & os.O_CREAT):
            return
        with suppress(OSError, TypeError, ValueError):  # Then the call fails too.
            for move in _moves(event, arguments):
                source, target = ("" if path.startswith(own) else path for path in move)
                if source.startswith(_FOLDERS) or target.startswith(_FOLDERS):
                    fields = source, target, "taken" if _mode(target) else "", ""
                    descriptor = open_descriptor(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
                    write(descriptor, fsencode("\0".join(fields)))
                    close(descriptor)

    sys.addaudithook(note)


def _moves(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    """From where to where. Nowhere is empty."""
    path = _place(arguments[_CREATING.get(event, 0)])
    mode = _mode(path)
    if event in _CREATING:
        if not mode:
            yield "", path
    elif event == "os.rename" and mode:
        target, pending = _place(arguments[1]), [path]
        for each in pending:
            if S_ISDIR(_mode(each)):
                pending += [f"{each}/{name}" for name in listdir(each)]  # noqa: PTH208
            yield each, target + each[len(path) :]
    elif mode and not (S_ISDIR(mode) and listdir(path)):  # noqa: PTH208
        yield path, ""


def _place(name: Any) -> str:
    path = fsdecode(name).rstrip("/")
    folder, last = split(path if path.startswith("/") else f"{getcwd()}/{path}")  # noqa: PTH109
    if not access(folder, os.W_OK):
        raise PermissionError(folder)
    return join(realpath(folder), last)  # noqa: PTH118


def _mode(path: str) -> int:
    try:
        return lstat(path).st_mode
    except FileNotFoundError:
        return 0


def _created(root: Path) -> set[str]:
    journal = root / "strays"
    fields = iter(fsdecode(journal.read_bytes()).split("\0") if journal.exists() else [])
    ours: set[str] = set()
    for source, target, is_taken in zip(fields, fields, fields):  # noqa: B905
        # What was there before the test is not ours, under any name or with any content.
        is_ours = (not source or source in ours) and (not is_taken or target in ours)
        ours -= {source, target}
        if is_ours and target.startswith(_FOLDERS):
            ours.add(target)
    return ours


def noted(root: Path) -> list[str]:
    """Without those that lie in another."""
    ours = _created(root)
    return sorted(path for path in ours if ours.isdisjoint(map(str, Path(path).parents)))


def remove(root: Path, within: str = "") -> None:
    """A folder stays if anything else has come to lie in it."""
    for path in sorted(_created(root), reverse=True):
        with suppress(OSError):
            if f"{path}/".startswith(f"{within}/") and _place(path) == path:
                (os.rmdir if S_ISDIR(_mode(path)) else os.unlink)(path)
