from pathlib import Path

import pytest

from flakeproof_shared.database import open_database

FIRST = """
import sqlalchemy as sa
from alembic import op
from flakeproof_shared.database.words import WordIndex

revision, down_revision = "0001", None

def upgrade():
    op.create_table(
        "things",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, server_default="") for name in ("name", "about")),
        sa.Column("whole", sa.Integer),
        sa.Column("real", sa.Float),
        sa.Column("data", sa.LargeBinary),
    )
    WordIndex("things", ("name", "about")).create()
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("subject", sa.Text),
        sa.Column("body", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
"""


@pytest.fixture
def migrations(tmp_path) -> Path:
    (folder := tmp_path / "migrations").mkdir()
    (folder / "0001_things.py").write_text(FIRST)
    return folder


@pytest.fixture
def database(on_each_engine, migrations):
    return open_database(on_each_engine, "shop", migrations)
