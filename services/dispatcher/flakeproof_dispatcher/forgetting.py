"""Keeps the dispatcher's tables from growing with time."""

from typing import Any

from sqlalchemy import Row, delete, select

from flakeproof_dispatcher.actions import PENDING
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import EXCUSES, FAILING, OPEN
from flakeproof_dispatcher.planning.causes import Cause, streaks
from flakeproof_shared.database import batches
from flakeproof_shared.times import DAY

KEPT_SECONDS = 30 * DAY


def forget_old(desk: Desk) -> None:
    records, long_ago = desk.records, desk.clock() - KEPT_SECONDS
    facts, failures = records.tables["records"], records.tables["failures"]
    telling = {row.id for repo in records.repos("test") for row in _telling(desk, repo)}
    old = records.run(select(failures.c.id).where(failures.c.started < long_ago))
    for ids in batches(row.id for row in old if row.id not in telling):
        records.run(delete(failures).where(failures.c.id.in_(ids)))
    records.run(delete(facts).where(facts.c.at < long_ago, facts.c.tag.not_in((FAILING, OPEN))))
    _forget_actions(desk, desk.clock() - desk.settings.audit_days * DAY)


def _telling(desk: Desk, repo: str) -> list[Row[Any]]:
    """Of each test that still fails: the runs in which that began, and was first a defect."""
    kept = []
    for streak in streaks(desk, repo).values():
        real = [row for row in streak if row.verdict not in EXCUSES]
        defects = [row for row in real if row.verdict == "defect"]
        runs = {row.run_id for row in (*streak[:1], *real[:1], *defects[:1])}
        kept += [row for row in streak if row.run_id in runs]
    return kept


def _forget_actions(desk: Desk, long_ago: float) -> None:
    """An action is what keeps a wish from being carried out twice, so it outlasts its cause."""
    records = desk.records
    actions, ledger = records.tables["actions"], records.tables["ledger"]
    causes = {
        cause_id
        for repo in records.repos("cause")
        for cause_id in records.all(repo, "cause", Cause)
    }
    ended = select(actions.c.id, actions.c.key).where(
        actions.c.changed < long_ago, actions.c.due.is_(None), actions.c.state.not_in(PENDING)
    )
    for ids in batches(row.id for row in records.run(ended) if causes.isdisjoint(row.key.split())):
        records.run(delete(actions).where(actions.c.id.in_(ids)))
    records.run(delete(ledger).where(ledger.c.announced, ledger.c.at < long_ago))
