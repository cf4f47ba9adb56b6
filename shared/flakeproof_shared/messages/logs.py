"""A failed job's log, judged."""

from datetime import datetime

from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.vocabulary import Category, Verdict


class LogJudged(Announcement):
    """What ended a job, from its log alone."""

    KIND = "log"

    run_id: str
    commit: str
    branch: str
    attempt: int
    job: str
    variant: str
    started: datetime | None = None
    pull_request: str = ""
    fork: bool = False
    backfill: bool = False
    verdict: Verdict
    category: Category
    evidence: list[str]
    excerpt: str
    next_action: str
