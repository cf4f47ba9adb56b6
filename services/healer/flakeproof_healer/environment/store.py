"""Remembers the images that were built, and removes those that are no longer used."""

import fcntl
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment.engine import Engine
from flakeproof_healer.environment.recipe import Choices
from flakeproof_shared.private_files import private_folder, read_private, write_private
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

# An image this young may be one that another process is about to start.
_GRACE_SECONDS = 3600


class Record(BaseModel):
    """An image of one commit."""

    image: str
    choices: Choices
    repairs: tuple[str, ...]
    counts: dict[str, int]
    """Empty until its tests have been run."""
    is_cut_short: bool
    digests: dict[str, str]


class Store:
    def __init__(self, settings: Settings, budget: Budget) -> None:
        self._settings, self._budget = settings, budget
        self._root = private_folder(private_folder(settings.data_dir) / "environments").absolute()
        self._images, self._logs, self._locks = (
            private_folder(self._root / name) for name in ("images", "logs", "locks")
        )

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        with (self._locks / _file_name(name)).open("w") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._budget.check()
                time.sleep(0.2)
            yield

    def logs(self, name: str) -> Path:
        folder = private_folder(self._logs / _file_name(name))
        folder.touch()
        return folder

    def programs_in(self, engine: Engine, base: str) -> dict[str, str]:
        """Remembered, as asking takes a container."""
        path = self._root / "base.json"
        known = read_private(path) if path.exists() else {}
        if base not in known:
            known = {base: engine.programs_in(base)}
            if known[base]:
                write_private(path, json.dumps(known))
        return dict(known[base])

    def find(self, engine: Engine, name: str) -> Record | None:
        path = self._images / _file_name(name)
        try:
            record = Record.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        if engine.image_id(name) != record.image:
            return None
        path.touch()
        return record

    def keep(self, engine: Engine, image: str, name: str, record: Record | None = None) -> None:
        engine.tag(image, name)
        write_private(self._images / _file_name(name), record.model_dump_json() if record else "")

    def prune(self, engine: Engine, everything: bool = False) -> list[str]:
        """Only what this data folder has built. Returns the names of the images removed."""
        removed = []
        for path in self._old(self._images, everything):
            name = path.name.replace("_", ":")
            if engine.remove(name):
                path.unlink(missing_ok=True)
                removed.append(name)
        for folder in self._old(self._logs, everything):
            shutil.rmtree(folder, ignore_errors=True)
        for lock in self._locks.iterdir():
            if _age(lock) > self._settings.environment_days * DAY + self._settings.build_seconds:
                lock.unlink(missing_ok=True)
        return removed

    def _old(self, folder: Path, everything: bool) -> Iterator[Path]:
        ages = sorted((_age(path), path) for path in folder.glob("flakeproof-*_*[0-9a-f]"))
        for rank, (age, path) in enumerate(ages):
            is_surplus = rank >= self._settings.environments_kept and age > _GRACE_SECONDS
            if everything or is_surplus or age > self._settings.environment_days * DAY:
                yield path


def _file_name(name: str) -> str:
    return name.replace(":", "_")


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
