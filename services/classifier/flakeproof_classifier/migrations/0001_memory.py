"""Past verdicts, related incidents, and the model's answers."""

import sqlalchemy as sa
from alembic import op

from flakeproof_classifier.precedents import WORDS

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "opinions",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("signature", sa.Text, primary_key=True),
        sa.Column("day", sa.Date, nullable=False, index=True),
        sa.Column("opinion", sa.Text),
    )
    op.create_table(
        "hints",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("test_id", sa.Text, primary_key=True),
        sa.Column("signature", sa.Text, primary_key=True),
        sa.Column("at", sa.Float, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "outages",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "precedents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("by_person", sa.Boolean, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("noted", sa.Float, nullable=False, index=True),
        sa.UniqueConstraint("repo", "key"),
        sa.Index("precedents_in_order", "repo", "by_person", "id"),
    )
    WORDS.create()
