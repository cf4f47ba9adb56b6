"""The read model. Times are whole seconds since 1970, and for a job milliseconds."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from flakeproof_api.read_model.search import WORDS

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("repositories", *_keys("repo"), *_numbers("changes"))
    op.create_table(
        "runs",
        _id(),
        *_texts("repo", "run_id", "branch", "commit", "outcome", "verdict"),
        *_texts("counted", "judged", "pages", "body"),
        *_numbers("started", "received"),
        sa.UniqueConstraint("repo", "run_id"),
        sa.Index("runs_in_order", "repo", "started", "id", "outcome", "verdict"),
    )
    # A passing result is only its place in a roster, and most jobs share one.
    op.create_table(
        "rosters", _id(), *_texts("hash"), *_bytes("test_ids"), sa.UniqueConstraint("hash")
    )
    op.create_table(
        "jobs",
        _id(),
        *_texts("repo", "job", "variant", "commit"),
        *_numbers("run", "attempt", "started", "roster", "tests", "milliseconds"),
        *_bytes("failed", "retried", "parts"),
        sa.Index("jobs_of_run", "run"),
        sa.Index("jobs_of_roster", "roster"),
        sa.Index("jobs_in_order", "repo", "started", "id"),
    )
    op.create_table(
        "failures",
        _id(),
        *_texts("repo", "test_id", "job", "variant", "verdict", "module", "signature"),
        *_numbers("run", "attempt", "started"),
        sa.Column("passed_on_retry", sa.Boolean, nullable=False),
        sa.Column("cleared", sa.Boolean, nullable=False),
        *_texts("name", "message", "rest"),
        sa.Index("failures_of_run", "run"),
        sa.Index("failures_of_test", "test_id", "repo", "started"),
        sa.Index("failures_in_order", "repo", "started", "id", "verdict"),
        sa.Index("failures_of_module", "repo", "module", "started", "verdict"),
    )
    WORDS.create()
    op.create_table(
        "costs",
        *_texts("repo", "test_id"),
        *_numbers("run", "started", "builds", "milliseconds"),
        sa.Index("costs_of_run", "run"),
        sa.Index("costs_of_test", "repo", "test_id", "started", "builds", "milliseconds"),
    )
    op.create_table(
        "tests",
        *_keys("repo", "test_id"),
        *_texts("name", "initials", "status", "standing"),
        *_numbers("revision", "place", "day"),
        sa.Index("tests_in_order", "repo", "place", "initials"),
    )
    op.create_table(
        "notes",
        _id(),
        *_texts("repo", "kind", "key"),
        *_numbers("revision", "at", "received"),
        *_texts("words", "body"),
        sa.UniqueConstraint("repo", "kind", "key"),
        sa.Index("notes_in_order", "repo", "kind", "at", "id"),
    )
    op.create_table(
        "links", *_keys("repo", "kind", "about", "key"), sa.Index("links_of_note", "key")
    )
    op.create_table(
        "actions",
        _id(),
        *_texts("action_id", "repo", "kind", "state", "test_id"),
        *_numbers("revision", "at"),
        *_texts("summary", "body"),
        sa.UniqueConstraint("action_id"),
        sa.Index("actions_in_order", "repo", "at", "id"),
        sa.Index("actions_by_state", "state", "repo", "at", "id"),
        sa.Index("actions_of_test", "test_id"),
    )
    op.create_table(
        "steps",
        _id(),
        *_texts("action_id", "repo", "summary"),
        *_numbers("revision", "at"),
        sa.UniqueConstraint("action_id", "revision"),
        sa.Index("steps_in_order", "repo", "at", "id"),
    )


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _keys(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _numbers(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]


def _bytes(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.LargeBinary, nullable=False) for name in names]
