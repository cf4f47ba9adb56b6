"""Runs, the names of their tests, and what has been said of them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("part_id", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("backfill", sa.Boolean, nullable=False),
        sa.Column("time", sa.Float, nullable=False),
        sa.Column("roster", sa.Text, nullable=False),
        sa.Column("notes", sa.Text, nullable=False),
        sa.Column("seconds", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("repo", "part_id"),
        sa.Index("parts_of_runs", "repo", "run_id", "backfill", "time"),
    )
    op.create_table(
        "rosters",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("roster", sa.Text, primary_key=True),
        sa.Column("test_ids", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "names",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("test_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_table("unadvised", sa.Column("repo", sa.Text, primary_key=True))
    op.create_table(
        "said",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("question", sa.Text, primary_key=True),
        sa.Column("gist", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
