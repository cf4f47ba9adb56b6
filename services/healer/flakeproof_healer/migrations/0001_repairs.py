"""The repairs that have been tried, what they taught, and how CI ran the tests that failed."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "repairs",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("test_id", sa.Text, primary_key=True),
        sa.Column("signature", sa.Text, primary_key=True),
        sa.Column("commit", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("finished", sa.Float, nullable=False, index=True),
    )
    op.create_table(
        "lessons",
        sa.Column("id", sa.Text, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("repo", "test_id", "shape", "cause")
        ),
        sa.Column("finished", sa.Float, nullable=False, index=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("lessons_by_test", "repo", "test_id"),
        sa.Index("lessons_by_shape", "repo", "shape"),
    )
    op.create_table(
        "model_results",
        sa.Column("id", sa.Integer, primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("model", "cause", "error", "result")
        ),
        sa.Column("noted", sa.Float, nullable=False, index=True),
        sa.Index("results_by_kind", "model", "cause"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "orders",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("commit", sa.Text, nullable=False),
        sa.Column("noted", sa.Float, nullable=False, index=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Index("orders_by_commit", "repo", "commit"),
    )
