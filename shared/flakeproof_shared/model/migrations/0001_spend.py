"""Every call to a model. No column holds any text of a prompt or an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("job", sa.Text, nullable=False, index=True),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("dollars", sa.Float, nullable=False),
        sa.Column("ending", sa.Text),
        *(
            sa.Column(name, sa.Integer, nullable=False, server_default="0")
            for name in ("uncached", "cache_write", "cache_read", "output")
        ),
        sa.Index("calls_by_day", "day", "repo", "dollars"),
    )
