"""Notes what tests create in the machine's own temporary folders, so that it can be removed."""

from __future__ import annotations

import os
import sys
from os import O_APPEND, O_CREAT, O_WRONLY, close, fsdecode, fsencode, write
from os import open as open_descriptor
from os.path import lexists, realpath
from pathlib import Path
from typing import Any

_FOLDERS = tuple(f"{realpath(folder)}/" for folder in ("/tmp", "/var/tmp"))
# Each audit event that can create a file, and which of its arguments names it.
_CREATING = {
    **dict.fromkeys(("open", "os.mkdir", "sqlite3.connect"), 0),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 1),
}


def watch(root: Path) -> None:
    """Only Python's own calls are seen, and only a path that did not exist is noted."""
    journal, own = str(root / "strays"), f"{root}/"
    made: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CREATING or (event == "open" and not arguments[2] & O_CREAT):
            return
        name = arguments[_CREATING[event]]
        if not isinstance(name, (str, bytes, os.PathLike)) or "\0" in (name := fsdecode(name)):
            return
        if not name.startswith("/") or name.startswith(own) or lexists(name):
            return
        if event == "os.rename":
            # What was there before the test is not ours to remove, under any name.
            source = realpath(fsdecode(arguments[0]))
            if not (source in made or source.startswith(own)):
                return
        if (path := realpath(name)).startswith(_FOLDERS) and not path.startswith(own):
            made.add(path)
            descriptor = open_descriptor(journal, O_WRONLY | O_APPEND | O_CREAT)
            write(descriptor, fsencode(path) + b"\0")
            close(descriptor)

    sys.addaudithook(note)


def noted(root: Path) -> list[str]:
    """Oldest first, and without those that lie in another."""
    journal = root / "strays"
    paths = fsdecode(journal.read_bytes()).split("\0")[:-1] if journal.exists() else []
    known = set(paths)
    return [
        path
        for path in dict.fromkeys(paths)
        if path.startswith(_FOLDERS) and known.isdisjoint(map(str, Path(path).parents))
    ]
