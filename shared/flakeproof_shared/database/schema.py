"""Brings a database's schema forward."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from flakeproof_shared.errors import BadInput

# Alembic keeps the migration in hand in a module.
_ALEMBIC = threading.Lock()


def migrate(connection: Connection, migrations: Path, place: str) -> None:
    """All steps or none. A migration's file name starts with its revision."""
    known = sorted(path.name.partition("_")[0] for path in migrations.glob("[0-9]*.py"))
    found = None
    if inspect(connection).has_table("alembic_version"):
        found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found and found not in known:
        raise BadInput(f"{place} was written by a newer flakeproof; upgrade this one")
    if found != known[-1]:
        _upgrade(connection, migrations)


def _upgrade(connection: Connection, migrations: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", "flakeproof_shared:database")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
