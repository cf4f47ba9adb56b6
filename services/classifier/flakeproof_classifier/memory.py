"""The classifier's database."""

from pathlib import Path

from flakeproof_shared.database import Database, open_database
from flakeproof_shared.settings import Settings


def open_memory(settings: Settings) -> Database:
    return open_database(settings, "classifier", Path(__file__).parent / "migrations")
