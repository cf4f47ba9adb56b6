"""Which files of a person's folder a build may see."""

import os
import posixpath
import re
from pathlib import Path
from subprocess import SubprocessError

from flakeproof_healer.checkout import ask_git
from flakeproof_shared.errors import BadInput

_CREDENTIALS = re.compile(
    r"(^|/)(\.env(\.[^/]*)?|\.envrc|[._]netrc|\.npmrc|\.yarnrc(\.yml)?|\.pypirc|pip\.conf"
    r"|\.git-credentials|\.ssh|\.aws|\.docker|\.m2|\.cargo/credentials(\.toml)?)(/|$)"
)
_IGNORED = ("--others", "--ignored", "--exclude-standard", "--directory")


class WorkingTree:
    """Not what git ignores, and no file of credentials that was never committed."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._tracked: set[str] = set()
        self._ignored: set[str] = set()
        if any(map(_is_repository, [self._root, *self._root.parents])):
            self._read("")
        self._has_history = bool(self._tracked)

    def is_wanted(self, name: str) -> bool:
        """Asked of a folder before its files."""
        path = self._root / name
        is_secret = _CREDENTIALS.search(name) and not path.is_dir()
        if name not in self._tracked and (name in self._ignored or is_secret):
            return False
        # Git lists nothing from inside a submodule.
        if _is_repository(path) and not path.is_symlink():
            self._read(name)
        return True

    def committed(self) -> int | None:
        """When its commit was made."""
        question = ("log", "-1", "--no-show-signature", "--format=%ct")
        try:
            return int(ask_git(self._root, *question)) if self._has_history else None
        except (OSError, SubprocessError):
            return None

    def _read(self, folder: str) -> None:
        tracked = self._list(folder)
        self._tracked |= tracked
        # A folder that only lies inside a repository may well be ignored as a whole.
        if tracked or _is_repository(self._root / folder):
            self._ignored |= self._list(folder, *_IGNORED)

    def _list(self, folder: str, *options: str) -> set[str]:
        try:
            names = ask_git(self._root / folder, "ls-files", "-z", *options).split("\0")
        except (OSError, SubprocessError):
            raise BadInput(
                f"git cannot tell which files of {self._root / folder} are ignored, and must be"
                " kept from the build: see what `git status` says there"
            ) from None
        return {posixpath.join(folder, name.rstrip("/")) for name in names if name}


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")
