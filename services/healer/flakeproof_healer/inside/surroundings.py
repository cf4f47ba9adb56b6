"""State that no attribute of the project leads to: the process's own, and files."""

from __future__ import annotations

import logging
import os
import stat
import sys
from collections.abc import Collection
from contextlib import suppress
from os import chdir, environ, getcwd, lstat, scandir
from pathlib import Path
from typing import Any

from . import strays
from .files import remove

MISSING: Any = object()
SETTINGS = {
    "the random generator": ("random", "random.getstate()", "random.setstate({})"),
    "NumPy's random generator": ("numpy", "numpy.random.get_state()", "numpy.random.set_state({})"),
    "NumPy's print options": ("numpy", "numpy.get_printoptions()", "numpy.set_printoptions(**{})"),
    "NumPy's error handling": ("numpy", "numpy.geterr()", "numpy.seterr(**{})"),
    "the decimal context": ("decimal", "decimal.getcontext().copy()", "decimal.setcontext({})"),
    "the locale": (
        "locale",
        "locale.setlocale(locale.LC_ALL)",
        "locale.setlocale(locale.LC_ALL, {})",
    ),
    "logging.disable": ("logging", "logging.root.manager.disable", "logging.disable({})"),
    "the recursion limit": ("sys", "sys.getrecursionlimit()", "sys.setrecursionlimit({})"),
    "the socket timeout": ("socket", "socket.getdefaulttimeout()", "socket.setdefaulttimeout({})"),
}
"""A module, an expression that reads the setting, and a statement that writes it."""
LOGGER = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}


class Family:
    """Values by key, remembered when the object is made."""

    kind: str

    def __init__(self) -> None:
        self.old = self.read()

    def read(self) -> dict[str, Any]:
        raise NotImplementedError

    def undo(self, key: str) -> None:
        raise NotImplementedError

    def differs(self, key: str, now: dict[str, Any] | None = None) -> bool:
        now = self.read() if now is None else now
        return bool(self.old.get(key, MISSING) != now.get(key, MISSING))

    def changed(self) -> list[str]:
        now = self.read()
        return [key for key in {**self.old, **now} if self.differs(key, now)]


class Environment(Family):
    kind = "env"

    def read(self) -> dict[str, Any]:
        return {name: value for name, value in environ.items() if name != "PYTEST_CURRENT_TEST"}

    def undo(self, key: str) -> None:
        environ.pop(key, None)
        environ.update({key: self.old[key]} if key in self.old else {})


class Directory(Family):
    kind = "cwd"

    def read(self) -> dict[str, Any]:
        with suppress(OSError):
            return {"": getcwd()}  # noqa: PTH109 (bound early, as a test may replace it)
        return {}

    def undo(self, key: str) -> None:
        chdir(self.old[key])


class Modules(Family):
    kind = "module"

    def read(self) -> dict[str, Any]:
        return dict(sys.modules)

    def undo(self, key: str) -> None:
        sys.modules.pop(key, None)
        sys.modules.update({key: self.old[key]} if key in self.old else {})


class Settings(Family):
    kind = "setting"

    def __init__(self) -> None:
        self._values = self._evaluate()
        super().__init__()

    def _evaluate(self) -> dict[str, Any]:
        values = {}
        for key, (module, reading, _) in SETTINGS.items():
            with suppress(Exception):
                values[key] = eval(reading, {module: sys.modules[module]})
        return values

    def read(self) -> dict[str, Any]:
        return {key: repr(value) for key, value in self._evaluate().items() if key in self._values}

    def undo(self, key: str) -> None:
        module, _, writing = SETTINGS[key]
        exec(writing.format("old"), {module: sys.modules[module], "old": self._values[key]})


class Loggers(Family):
    """A key is an attribute, a space and a logger's name. Defaults are left out."""

    kind = "logger"

    def read(self) -> dict[str, Any]:
        values = {}
        for name, logger in {"": logging.root, **logging.root.manager.loggerDict}.items():
            for attribute, default in LOGGER.items():
                value = getattr(logger, attribute, default)
                if isinstance(value, list):
                    value = [v for v in value if not type(v).__module__.startswith("_pytest")]
                if value != default:
                    values[f"{attribute} {name}"] = value
        return values

    def undo(self, key: str) -> None:
        attribute, _, name = key.partition(" ")
        logger, old = logging.getLogger(name), self.old.get(key, LOGGER[attribute])
        setattr(logger, attribute, list(old) if isinstance(old, list) else old)
        logger.setLevel(logger.level)  # This empties its cache.


class Files(Family):
    """Keys are absolute for strays, or else from the project. A new folder stands for all in it."""

    kind = "file"

    def __init__(self, project: Path, wanted: Collection[str]) -> None:
        """Only the `wanted` files can be put back."""
        self._project = project
        self.old = {}
        self.old = self._list(everything=True)
        files = (key for key in wanted if self.old.get(key, "folder") != "folder")
        self._contents = {key: (project / key).read_bytes() for key in files}

    def _mark(self, key: str) -> Any:
        try:
            status = lstat(self._project / key)
        except OSError:
            return MISSING
        return "folder" if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns)

    def _list(self, everything: bool) -> dict[str, Any]:
        found, folders = {}, ["", "../home/", "../tmp/"]
        for folder in folders:
            with suppress(OSError), scandir(f"{self._project}/{folder}") as entries:
                for key in (folder + entry.name for entry in entries):
                    found[key] = self._mark(key)
                    if found[key] == "folder" and (everything or key in self.old):
                        folders.append(key + os.sep)
        marks = {path: self._mark(path) for path in strays.noted(self._project.parent)}
        return {**found, **{path: mark for path, mark in marks.items() if mark is not MISSING}}

    def read(self) -> dict[str, Any]:
        return self._list(everything=False)

    def differs(self, key: str, now: dict[str, Any] | None = None) -> bool:
        is_pytests = key not in self.old and key.startswith((".pytest_cache", "../tmp/pytest-of-"))
        if is_pytests and key.count("/") < 5:
            return False
        return super().differs(key, {key: self._mark(key)} if now is None else now)

    def undo(self, key: str) -> None:
        path = self._project / key
        if key not in self.old and key.startswith("/"):
            strays.remove(self._project.parent, within=key)
        elif key not in self.old:
            remove(path)
        elif key in self._contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._contents[key])
        else:
            path.mkdir(parents=True, exist_ok=True)
