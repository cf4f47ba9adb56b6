"""Incidents and their words, the tests linked to them, and how far the sync has come."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "incidents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, index=True),
        sa.Column("seen", sa.Float, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.execute("CREATE VIRTUAL TABLE incident_words USING fts5(title, rest, tokenize=porter)")
    op.execute("""
        CREATE TRIGGER unindex_incident AFTER DELETE ON incidents BEGIN
            DELETE FROM incident_words WHERE rowid = old.id;
        END
    """)
    op.create_table(
        "links",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("test_id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
    )
    op.create_table("progress", sa.Column("body", sa.Text, nullable=False))
