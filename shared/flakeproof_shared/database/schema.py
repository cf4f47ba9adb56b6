"""Brings a database's schema forward."""

import threading
from pathlib import Path

from sqlalchemy import Column, Connection, Float, MetaData, Table, inspect

from flakeproof_shared.errors import BadInput

RESTORES = Table("restores", MetaData(), Column("at", Float, nullable=False))
# Alembic keeps the migration in hand in a module.
_ALEMBIC = threading.Lock()


def migrate(connection: Connection, migrations: Path, place: str) -> None:
    """All steps or none."""
    if not inspect(connection).has_table("alembic_version"):
        RESTORES.create(connection)
    elif refuse_newer(connection, migrations, place) == max(_revisions(migrations)):
        return
    _upgrade(connection, migrations)


def refuse_newer(connection: Connection, migrations: Path, place: str) -> str:
    """Gives the database's revision."""
    found: str = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if found not in _revisions(migrations):
        raise BadInput(f"{place} was written by a newer flakeproof; upgrade this one")
    return found


def _revisions(migrations: Path) -> set[str]:
    """Alembic is slow to import, and a migration's file name starts with its revision."""
    return {path.name.partition("_")[0] for path in migrations.glob("[0-9]*.py")}


def _upgrade(connection: Connection, migrations: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", "flakeproof_shared:database")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
