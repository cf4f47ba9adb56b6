"""Runs, what has been said of them, and what is still to be sent."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("part_id", sa.Text, nullable=False),
        sa.Column("run", sa.Text, nullable=False),  # A hash, as in every index: ids can be long.
        sa.Column("backfill", sa.Boolean, nullable=False),
        sa.Column("roster", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("repo", "part_id"),
        sa.Index("parts_in_order", "repo", "id"),
        sa.Index("parts_by_run", "repo", "run"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "rosters",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("roster", sa.Text, primary_key=True),
        sa.Column("test_ids", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "repos",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("part", sa.Integer, nullable=False),
        sa.Column("feedback", sa.Integer, nullable=False),
        sa.Column("drops", sa.Integer, nullable=False),
        sa.Column("due", sa.Float),
    )
    op.create_table(
        "feedback",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("run", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.UniqueConstraint("repo", "kind", "key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "said",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("gist", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
