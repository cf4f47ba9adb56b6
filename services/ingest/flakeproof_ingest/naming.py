"""Sends a test's name once a day, so that runs can travel as ids alone."""

from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache

from flakeproof_ingest.recording import names_in
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.advice import NamedTest, NamesRead
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.reports.bundle import Bundle

_MOST_REMEMBERED = 500_000


@lru_cache(maxsize=64)
def _named(repo: str, day: date) -> set[str]:
    """The ids of the tests named, and a hash of each roster whose tests all are."""
    return set()


def send_names(
    run: RunRecorded, bundle: Bundle, at: datetime, publish: Callable[[NamesRead], None]
) -> None:
    named = _named(run.repo, at.date())
    if (whole := digest(run.roster.hex())) in named:
        return
    if names := names_in(bundle, named):
        tests = [NamedTest(test_id=test_id, name=name) for test_id, name in names.items()]
        publish(NamesRead(repo=run.repo, at=at, tests=tests))
    if len(named) > _MOST_REMEMBERED:
        named.clear()
    named.update(names, [whole])
