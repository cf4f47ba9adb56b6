"""Backs databases up and restores them, with the programs that docs/storage.md names."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.support.postgres import program


def back_up(settings, folder):
    folder.mkdir()
    if settings.database_url:
        options = "--format=custom", f"--file={folder / 'dump'}"
        _run("pg_dump", *options, "--dbname", settings.secret("database_url"))
    for path in settings.data_dir.glob("*.db"):
        with (
            closing(sqlite3.connect(path)) as live,
            closing(sqlite3.connect(folder / path.name)) as copy,
        ):
            live.backup(copy)


def restore(folder, settings):
    """Into a database or a data folder that has no tables."""
    if settings.database_url:
        options = "--single-transaction", "--dbname", settings.secret("database_url")
        _run("pg_restore", *options, folder / "dump")
    settings.data_dir.mkdir(exist_ok=True)
    for path in folder.glob("*.db"):
        shutil.copy(path, settings.data_dir)


def _run(name, *words):
    subprocess.run([program(name), *words], check=True)
