"""A frozen copy of some files, which is all that a sandbox and the patcher ever see."""

import os
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from flakeproof_healer.budget import Budget
from flakeproof_healer.sandbox import SandboxError

MOST_BYTES = 1 << 30
_LEFT_OUT = {
    *(".git", ".hg", ".svn", ".tox", ".nox", "node_modules"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
}


class Archive:
    def __init__(self, file: IO[bytes], origin: Path | None = None) -> None:
        self.origin = origin
        """The project's folder, which still holds what was left out."""
        self._file = file
        self.size = file.tell()
        file.seek(0)
        with tarfile.open(fileobj=file) as tar:
            self.members = tar.getmembers()
        self._places = {m.name: (m.offset_data, m.size) for m in self.members if m.isfile()}
        self._links = {member.name for member in self.members if member.issym()}

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(lambda: self._file.read(1 << 20), b"")

    def names(self) -> list[str]:
        return list(self._places)

    def is_behind_link(self, name: str) -> bool:
        return any(path.as_posix() in self._links for path in (Path(name), *Path(name).parents))

    def extract(self, folder: Path, edits: Mapping[str, bytes | None]) -> None:
        self._file.seek(0)
        with tarfile.open(fileobj=self._file) as tar:
            # `pack` wrote it. Newer Pythons would refuse its links.
            tar.extraction_filter = lambda member, path: member
            tar.extractall(folder)
        for name, content in edits.items():
            (folder / name).unlink(missing_ok=True)
            if content is not None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

    def read(self, name: str) -> bytes | None:
        """A regular file's bytes. No name leads out of the archive, or through a link."""
        if name not in self._places:
            return None
        offset, size = self._places[name]
        return os.pread(self._file.fileno(), size, offset)


@contextmanager
def pack(
    sources: Mapping[str, Path], budget: Budget, is_wanted: Callable[[str], bool] = bool
) -> Iterator[Archive]:
    """Archive each file or folder under its key, without history, virtualenvs and caches."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, source in sources.items():
                root = source.resolve()
                for path, inner_name in _walk(root, Path(name), is_wanted):
                    budget.check()
                    _add(tar, path, root, inner_name)
        yield Archive(file, sources["."].resolve() if "." in sources else None)


def _walk(path: Path, name: Path, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Path, str]]:
    yield path, name.as_posix()
    if path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK):
        for child in sorted(path.iterdir()):
            is_environment = any(
                os.path.lexists(child / mark) for mark in ("pyvenv.cfg", "conda-meta")
            )
            inner = name / child.name
            if child.name not in _LEFT_OUT and not is_environment and is_wanted(inner.as_posix()):
                yield from _walk(child, inner, is_wanted)


def _add(tar: tarfile.TarFile, path: Path, root: Path, name: str) -> None:
    status = path.lstat()
    member = tarfile.TarInfo(name)
    member.mode, member.mtime = status.st_mode & 0o777 | 0o400, int(status.st_mtime)
    if stat.S_ISLNK(status.st_mode):
        # A link into the project must lead into the copy, however it was written.
        target = os.path.realpath(path)
        inside = Path(target).is_relative_to(root)
        member.type = tarfile.SYMTYPE
        member.linkname = os.path.relpath(target, path.parent) if inside else target
        tar.addfile(member)
    elif stat.S_ISDIR(status.st_mode):
        member.type, member.mode = tarfile.DIRTYPE, member.mode | 0o700
        tar.addfile(member)
    elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
        member.size = status.st_size
        if tar.offset + member.size > MOST_BYTES:
            raise SandboxError(f"The project is larger than {MOST_BYTES >> 20} MiB.")
        with path.open("rb") as content:
            tar.addfile(member, content)
