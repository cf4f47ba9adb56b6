"""Incidents and their words, the tests linked to them, and how far the sync has come."""

import sqlalchemy as sa
from alembic import op

from flakeproof_dispatcher.incidents.index import WORDS

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "incidents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, index=True),
        sa.Column("seen", sa.Float, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("rest", sa.Text, nullable=False),
    )
    WORDS.create()
    op.create_table(
        "links",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("test_id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
    )
    op.create_table("progress", sa.Column("body", sa.Text, nullable=False))
